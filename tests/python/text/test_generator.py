"""skiff.text.Generator: streaming, stops, limits and the reuse of the cache."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import text_models as models
from text_models import END, START, TURN

import skiff
from skiff.text import Generator


@pytest.fixture
def make(tmp_path):
    def generator(model=None, **files):
        return Generator(models.write(tmp_path, models.language_model(model, **files)), threads=1)

    return generator


def saying(text):
    """It answers "?" with this text, in which no byte may come twice."""
    return models.decoder(models.chain(*b"?", *(text.encode() if isinstance(text, str) else text)))


def answer(generator, prompt, count=12, **settings):
    return "".join(generator.generate(prompt, max_new_tokens=count, **settings))


def test_greedy_text_is_onnx_runtimes(make):
    expected = models.greedy(models.decoder(), b"Once upon", 40)
    assert len(set(expected)) > 3
    assert answer(make(), "Once upon", 40) == expected


def test_pieces_are_whole_characters(make):
    generation = make(saying("né😀中!")).generate("?")
    assert generation.finish_reason is None
    assert list(generation) == ["n", "é", "😀", "中", "!"]
    assert (generation.text, generation.finish_reason) == ("né😀中!", "stop")
    assert generation.tokens == [*"né😀中!".encode(), END]


def test_a_character_that_the_limit_cuts_is_left_out(make):
    generation = make(saying("a😀")).generate("?", max_new_tokens=3)
    assert (list(generation), generation.finish_reason) == (["a"], "length")


def test_a_stray_byte_does_not_hold_up_the_rest(make):
    assert answer(make(saying(b"a\xffbc")), "?") == "a\ufffdbc"


def test_sentencepiece_keeps_its_spaces(make):
    pieces = ["▁", "?", "▁one", "▁two", "<0xE4>", "<0xB8>", "<0xAD>", "▁end"]
    steps = [
        {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
        {"type": "ByteFallback"},
        {"type": "Fuse"},
        {"type": "Strip", "content": " ", "start": 1, "stop": 0},
    ]
    decoder = {"type": "Sequence", "decoders": steps}
    tokenizer = models.tokenizer(pieces, ["<hidden>"], decoder=decoder)
    model = models.decoder(models.chain(1, 2, 8, 3, 0, 4, 5, 6, 7))
    generator = make(model, tokenizer=tokenizer, tokenizer_config={"chat_template": "?"})
    assert answer(generator, "?", chat=False) == " one two 中 end"
    assert answer(generator, "?") == "one two 中 end"


@pytest.mark.parametrize(
    ("settings", "pieces", "tokens"),
    [
        ({"stop": "cd"}, ["a", "b"], 4),
        ({"stop": ["e", "bcd"]}, ["a"], 4),
        ({"stop": ["c", "abc"]}, [], 3),
        ({"stop": "bcx"}, ["a", "bcd", "e"], 6),
        ({"stop": "dex"}, ["a", "b", "c", "de"], 6),
        ({"stop": "bcd", "max_new_tokens": 3}, ["a", "bc"], 3),
        ({"stop": "?a"}, list("abcde"), 6),
        ({"stop_tokens": [ord("c")]}, ["a", "b"], 3),
        ({"stop_tokens": ["d"]}, ["a", "b", "c"], 4),
        ({"max_new_tokens": 0}, [], 0),
    ],
)
def test_stops(make, settings, pieces, tokens):
    generation = make(saying("abcde")).generate("?", **settings)
    assert (list(generation), len(generation.tokens)) == (pieces, tokens)


@pytest.mark.parametrize(
    "files",
    [
        {"generation_config": {"eos_token_id": [END, TURN]}},
        {"generation_config": {"stop_strings": ["c"]}},
        {"generation_config": {"max_new_tokens": 2}},
        {"generation_config": {"eos_token_id": None}, "config": {"eos_token_id": TURN}},
        {"generation_config": None, "config": {"text_config": {"eos_token_id": TURN}}},
        {"generation_config": None, "genai_config": {"model": {"eos_token_id": [TURN]}}},
        {"tokenizer_config": {"eos_token": "<turn>"}},
        {"special_tokens_map": {"eos_token": {"content": "<turn>"}}},
    ],
)
def test_the_models_own_stops(make, files):
    generator = make(saying([*b"ab", TURN, *b"cd"]), **files)
    assert "".join(generator.generate("?")) == "ab"


def test_the_default_limit_is_not_silent(make):
    generation = make().generate("a")
    with pytest.warns(RuntimeWarning, match="cut at 512 tokens") as caught:
        assert len("".join(generation)) == 512
    assert caught[0].filename == __file__


def test_a_full_context_is_an_error_and_leaves_the_generator_usable(make):
    generator = make(config={"max_position_embeddings": 8})
    with pytest.raises(skiff.Error, match="has 9 tokens, and the context holds 8"):
        generator.generate("123456789")
    generation = generator.generate("12345")
    with pytest.raises(skiff.Error, match="filled the context of 8"):
        list(generation)
    assert generation.text == models.greedy(models.decoder(), b"12345", 4)
    assert answer(generator, "12345", 4) == generation.text


def test_only_what_is_new_is_read(make, monkeypatch):
    generator, fed, feed = make(), [], skiff.Decoder.feed
    monkeypatch.setattr(skiff.Decoder, "feed", lambda self, ids: fed.append(ids) or feed(self, ids))
    first = "Hello there" + answer(generator, "Hello there", 4)
    for prompt, reused in [(first + "!", 14), ("Hello you", 6), ("Hello you", 8), ("Bye", 0)]:
        fed.clear()
        generation = generator.generate(prompt, max_new_tokens=6)
        assert "".join(generation) == models.greedy(models.decoder(), prompt.encode(), 6)
        assert (generation.reused_tokens, bytes(fed[0])) == (reused, prompt.encode()[reused:])


def test_answers_may_take_turns(make):
    generator, prompts = make(), ["The cat", "The dog", "A"]
    expected = [models.greedy(models.decoder(), prompt.encode(), 12) for prompt in prompts]
    assert len(set(expected)) == 3
    steps = zip(*(generator.generate(one, max_new_tokens=12) for one in prompts), strict=True)
    assert ["".join(pieces) for pieces in zip(*steps, strict=True)] == expected
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda prompt: answer(generator, prompt), prompts)) == expected


def test_an_interrupted_step_spoils_nothing(make, monkeypatch):
    generator, feed = make(), skiff.Decoder.feed
    waiting = generator.generate("The cat", max_new_tokens=9)
    next(waiting)

    def interrupted(self, tokens):
        feed(self, tokens)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(skiff.Decoder, "feed", interrupted)
        answer(generator, "The dog")
    list(waiting)
    assert waiting.text == models.greedy(models.decoder(), b"The cat", 9)


def test_an_empty_prompt_begins_with_the_first_token(make):
    assert answer(make(), "", 5) == models.greedy(models.decoder(), [START], 5)
    with pytest.raises(skiff.Error, match="the prompt is empty"):
        make(generation_config={"eos_token_id": END}).generate("")


@pytest.mark.parametrize("forced", [[], [TURN]])
@pytest.mark.parametrize("split", [False, True])
def test_an_encoder_decoder(tmp_path, forced, split):
    model = models.decoder(reads_encoder=True)
    settings = {"decoder_start_token_id": 0, "forced_bos_token_id": forced[0] if forced else None}
    files = models.language_model(tokenizer=models.framing_tokenizer(), generation_config=settings)
    files |= {"model.onnx": None, "encoder_model.onnx": models.encoder()}
    files["decoder_with_past_model.onnx" if split else "decoder_model_merged.onnx"] = model
    files["decoder_model.onnx"] = models.decoder(reads_encoder=True, has_past=False)
    generator = Generator(models.write(tmp_path, files))
    prompts = ["one", "another", "another", "one"]
    sources = [[START, *prompt.encode(), END] for prompt in prompts]
    expected = [models.greedy(model, [0, *forced], 12, source) for source in sources]
    assert expected[0] != expected[1]
    assert [answer(generator, prompt) for prompt in prompts] == expected


@pytest.mark.parametrize(
    ("prompt", "settings", "message"),
    [
        ("a\udc80", {}, "not valid Unicode"),
        ("a", {"stop": [""]}, "one character or more"),
        ("a", {"stop_tokens": ["two words"]}, "is not one token"),
        ("a", {"max_new_tokens": -1}, "'max_new_tokens' must be a whole number"),
        ("a", {"chat": True}, "no chat template"),
        ([{"role": "user", "content": "a"}], {}, "no chat template"),
        (["one prompt", "another"], {}, "message 0 must be a dict"),
        (None, {}, "a prompt is a string"),
    ],
)
def test_a_bad_call_fails_before_the_first_piece(make, prompt, settings, message):
    with pytest.raises(skiff.Error, match=message):
        make().generate(prompt, **settings)


def test_the_libraries_are_needed_only_on_use(tmp_path):
    code = "import sys; sys.modules.update(tokenizers=None, jinja2=None); import skiff\n"
    code += "try: skiff.text.Generator(sys.argv[1])\nexcept skiff.Error as error: print(error)"
    command = [sys.executable, "-c", code, models.write(tmp_path, models.language_model())]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed == "skiff.text needs tokenizers: pip install 'skiff[text]'\n"
