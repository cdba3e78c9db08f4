"""Reading audio: any format, rate and channel layout in, checked mono samples out."""
