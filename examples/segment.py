"""Whitens the background of a picture: segment.py MODEL PICTURE RESULT"""

import sys

from skiff import vision

model, picture, result = sys.argv[1:]
image = vision.Image(picture)
pixels = image.rgb()
pixels[vision.Segmenter(model).segment(image).mask == 0] = 255
vision.Image(pixels).write(result)
