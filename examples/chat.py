"""Talks with a language model, a line at a time: chat.py MODEL"""

import sys

from skiff import text

generator = text.Generator(sys.argv[1])
messages = []
for line in sys.stdin:
    messages.append({"role": "user", "content": line.strip()})
    answer = generator.generate(messages)  # reads only what the cache does not hold yet
    for piece in answer:
        print(piece, end="", flush=True)
    print()
    messages.append({"role": "assistant", "content": answer.text})
