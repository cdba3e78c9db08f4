"""The front end: frame features, their post-processing, and distortions of the signal.

A feature type is a function from `FeatureOptions` to an `Extractor`, named here as
`module:function`. Its name is then valid in `features.types`.
"""

FEATURE_TYPES = {
    "energy": "svkit.frontend.spectral:energy",
    "fbank": "svkit.frontend.spectral:fbank",
    "fbank_unit": "svkit.frontend.network_fbank:fbank_unit",
    "nemo": "svkit.frontend.network_fbank:nemo",
    "mfcc": "svkit.frontend.spectral:mfcc",
    "lfcc": "svkit.frontend.spectral:lfcc",
    "plp": "svkit.frontend.plp:plp",
    "ssc": "svkit.frontend.spectral:ssc",
    "macv": "svkit.frontend.macv:macv",
    "zcpa": "svkit.frontend.zcpa:zcpa",
    "pitch": "svkit.frontend.pitch:pitch",
}
