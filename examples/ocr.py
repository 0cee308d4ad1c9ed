"""Prints the text in a picture or a PDF: ocr.py FILE, or ocr.py DET REC DICTIONARY FILE"""

import sys

from skiff import vision

*models, file = sys.argv[1:]
if models:
    det, rec, dictionary = models
    reader = vision.TextReader(det, rec, dict=dictionary)
else:
    reader = vision.TextReader()  # downloads PP-OCRv6 once
for line in reader.read(file):
    print(line.text)
