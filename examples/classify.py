"""Prints the three likeliest classes of a picture: classify.py MODEL LABELS PICTURE"""

import sys

from skiff import vision

model, labels, picture = sys.argv[1:]
for found in vision.Classifier(model, labels=labels).classify(picture, top=3):
    print(f"{found.score:.2f} {found.label}")
