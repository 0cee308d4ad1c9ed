"""Text in, and text or vectors out, with the tokenizer and settings that come with a model.

    for piece in skiff.text.Generator("smollm2").generate("Why is the sky blue?"):
        print(piece, end="")

It needs `pip install 'skiff[text]'`.
"""

from skiff.text._embedder import Embedder
from skiff.text._generator import Generation, Generator

__all__ = ["Embedder", "Generation", "Generator"]
