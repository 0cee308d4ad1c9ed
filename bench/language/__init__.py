"""Speech and language models: their exports, and Skiff's speed and memory beside their engines."""
