"""Works out the geometry of images: sliding windows, interpolation, resizing, regions and boxes."""
