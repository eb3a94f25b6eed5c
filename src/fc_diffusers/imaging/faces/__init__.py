"""Finding the forehead in a photo of a face. Nothing here imports torch."""
