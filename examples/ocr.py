"""Prints the text in a picture: ocr.py DET REC DICTIONARY PICTURE"""

import sys

from skiff import vision

det, rec, dictionary, picture = sys.argv[1:]
for line in vision.TextReader(det, rec, dict=dictionary).read(picture):
    print(line.text)
