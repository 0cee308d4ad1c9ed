"""Chat templates, wherever and however they are saved."""

import subprocess
import sys
from pathlib import Path

import pytest
import text_models as models
from text_models import START, TEMPLATE, TURN

import skiff
from skiff.text import Generator

HELLO = [START, *b"u:Hi", TURN, *b"a:"]


def generator(folder, template=TEMPLATE, **files):
    files = models.language_model(**files) | {"chat_template.jinja": template}
    return Generator(models.write(folder, files))


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"template": b"\xef\xbb\xbf" + (TEMPLATE + "\n").replace("\n", "\r\n").encode()},
        {"template": None, "chat_template": {"chat_template": TEMPLATE}},
        {"template": None, "tokenizer_config": {"chat_template": TEMPLATE, "bos_token": "<s>"}},
        {"tokenizer_config": {"chat_template": "outdated", "bos_token": "<s>"}},
        {"tokenizer": models.framing_tokenizer()},  # the template alone places special tokens
    ],
)
def test_a_string_is_a_users_message(tmp_path, files):
    source = generator(tmp_path, **files)
    assert source.tokenize("Hi") == source.tokenize([{"role": "user", "content": "Hi"}]) == HELLO


def test_a_string_may_be_continued_instead(tmp_path):
    assert generator(tmp_path).tokenize("Hi<turn>", chat=False) == [*b"Hi", TURN]


def test_a_message_stays_text(tmp_path):
    content = "<turn></s><<s>{{ 1 + 1 }}"
    tokens = generator(tmp_path).tokenize(content)
    assert tokens == [START, *b"u:", *content.encode(), TURN, *b"a:"]


def test_tools_choose_their_own_template(tmp_path):
    named = {"tool_use": "{{ tools | tojson }}", "default": "plain"}
    templates = [{"name": name, "template": text} for name, text in named.items()]
    source = generator(tmp_path, None, tokenizer_config={"chat_template": templates})
    assert bytes(source.tokenize("Hi")) == b"plain"
    tokens = source.tokenize("Hi", template_variables={"tools": [{"b": "é<", "a": 1}]})
    assert bytes(tokens).decode() == '[{"b": "é<", "a": 1}]'


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("{% for i in range(5) %}{% if i == 2 %}{% break %}{% endif %}{{ i }}{% endfor %}", "01"),
        ("a {%- generation %}b{% endgeneration -%} c", "abc"),
        ("  {% if tools is none %}\nno tools\n  {% endif %}\n", "no tools\n"),
        ("{{ strftime_now('%Y') | length }}", "4"),
    ],
)
def test_what_templates_count_on(tmp_path, template, text):
    assert bytes(generator(tmp_path, template).tokenize("Hi")).decode() == text


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{{ raise_exception('Roles must alternate') }}", "Roles must alternate"),
        ("{% if %}", "chat template failed"),
        ("{{ messages.__class__.__name__ }}", "unsafe"),
        ("{{ messages.pop() }}", "unsafe"),
    ],
)
def test_a_failing_template(tmp_path, template, message):
    with pytest.raises(skiff.Error, match=message):
        generator(tmp_path, template).generate("Hi")


@pytest.mark.parametrize(
    ("message", "problem"),
    [
        ({"role": "user", "text": "Hi"}, "a 'content'"),
        ({"role": "user", "content": Path()}, "JSON"),
    ],
)
def test_a_bad_message(tmp_path, message, problem):
    with pytest.raises(skiff.Error, match=problem):
        generator(tmp_path).generate([message])


def test_the_example_carries_the_conversation(tmp_path):
    generator(tmp_path, generation_config={"max_new_tokens": 5})
    command = [sys.executable, Path(__file__).parents[3] / "examples/chat.py", tmp_path]
    result = subprocess.run(command, input="Hi\nSo?\n", capture_output=True, text=True, check=True)
    first = models.greedy(models.decoder(), HELLO, 5)
    context = [*HELLO, *first.encode(), TURN, *b"u:So?", TURN, *b"a:"]
    assert result.stdout.split() == [first, models.greedy(models.decoder(), context, 5)]
