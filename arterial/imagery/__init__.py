"""Camera frames and raster tiles, as pretrained models see them."""
