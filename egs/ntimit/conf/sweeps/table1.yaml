title: EER for varying numbers of Gaussians, with MFCC (table 1)
label: Gaussians
vary:
  gmm.num_gauss: [1, 2, 4, 8, 16, 32, 64]
published:
  Sanderson on NTIMIT: [14.28, 12.73, 11.73, 9.96, 9.58, 9.99, 11.16]
