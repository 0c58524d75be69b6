"""The mathematics of fewphoton: arrays in, frozen results out."""
