"""Prints the objects in a picture, and draws them: detect.py MODEL LABELS PICTURE DRAWING"""

import sys

from skiff import vision

model, labels, picture, drawing = sys.argv[1:]
detections = vision.Detector(model, labels=labels).detect(picture)
for found in detections:
    left, top, _, _ = found.box
    print(f"{found.label} at {left:.0f}, {top:.0f}")
vision.draw(picture, detections).write(drawing)
