"""Seeded text for the pages of bench.ocr, and the measures of how well it was read."""

# ruff: noqa: RUF001 (Chinese has commas of its own)

import functools
import random
import re
import string
from collections import Counter
from pydoc_data.topics import topics

import numpy as np

WORDS = """
    about above account across address after again amount anchor answer balance before between
    bridge bright budget cabin cargo change chart circle coast compass copper country current
    customer delivery depth dozen early engine evening example family ferry figure follow freight
    garden group harbour heavy history hundred island invoice journey kitchen ladder language letter
    market measure minute morning narrow number object ocean order package paper payment people
    picture quality question quick receipt record river rudder sample season second signal silver
    station street summer supply system table ticket timber total travel valley vessel village
    voyage water weather weight window winter yellow zone a an and at by for from in is it of on or
    the to was we with
"""
NAMES = "Okafor Lindqvist Müller Nguyen García Phillips Kowalski Dubois Rossi Abbott Williams Zhang"
GOODS = """
    Whole milk 1L,Sourdough loaf,Free range eggs,Olive oil 500ml,Cheddar 200g,Bananas,Coffee beans,
    Basmati rice 2kg,Toothpaste,Apple juice,Greek yoghurt,AA batteries x4,Dark chocolate,Fusilli,
    Kitchen roll,Red peppers,Smoked salmon,Peanut butter,Still water 6pk,Light bulb 9W,Broccoli
"""
CHINESE = """
    渡轮每天早上七点从码头出发，请各位旅客提前二十分钟办理登船手续，本季度的销售额比去年同期有明显增长，
    会议决定下周继续讨论预算调整方案，图书馆周末照常开放，如有疑问请拨打客户服务热线，
    冬季山区道路容易结冰，驾驶员应当保持安全距离，发票和收据需要妥善保存，新鲜蔬菜已经运到市场，
    工程师正在检查桥梁的钢结构，孩子们在操场上踢足球，这款软件支持离线识别，警察提醒居民锁好门窗
"""


@functools.cache
def _manual() -> list[str]:
    """Real English with a large vocabulary: the sentences of Python's own help."""
    text = " ".join(" ".join(topics.values()).split())
    found = re.findall(r"(?<=\. )[A-Z][a-z][A-Za-z0-9 ,;:()-]{30,220}\.(?= )", text)
    return sorted({sentence for sentence in found if "--" not in sentence})  # a title's underline


def goods(pick: random.Random) -> str:
    return pick.choice(GOODS.split(",")).strip()


def price(pick: random.Random) -> str:
    return f"{pick.randint(10, 10 ** pick.randint(3, 5)) / 100:.2f}"


def date(pick: random.Random) -> str:
    return f"{pick.randint(1, 28):02}/{pick.randint(1, 12):02}/{pick.randint(1990, 2030)}"


def code(pick: random.Random) -> str:
    return "".join(pick.choices(string.ascii_uppercase, k=2)) + f"-{pick.randint(100, 999999)}"


def title(pick: random.Random, words: int) -> str:
    return " ".join(pick.choices(WORDS.split()[:-18], k=words)).capitalize()


def sentence(pick: random.Random) -> str:
    """One in five has names and numbers, which no knowledge of the language can guess."""
    if pick.random() < 0.8:
        return pick.choice(_manual())
    name, phone = pick.choice(NAMES.split()), pick.randint(10**6, 10**7)
    return pick.choice(
        [
            f"On {date(pick)}, Dr {name} paid ${price(pick)} for order {code(pick)}.",
            f"Write to {pick.choice(WORDS.split())}@example.org or call {phone}.",
            f"{name} et al. ({pick.randint(1950, 2025)}) found a rise of {price(pick)}% in all.",
        ]
    )


def chinese_sentence(pick: random.Random) -> str:
    clauses = pick.sample([clause.strip() for clause in CHINESE.split("，")], 2)
    return f"{clauses[0]}，{clauses[1]}，共计{price(pick)}元。"


def edit_distance(a: str, b: str) -> int:
    """The fewest characters to insert, delete or replace."""
    targets = np.array([ord(letter) for letter in b])
    columns = np.arange(len(b) + 1)
    row = columns
    for letter in a:
        steps = np.minimum(row[1:] + 1, row[:-1] + (targets != ord(letter)))
        # An insertion costs one more than the cell on its left, which is a running minimum.
        row = np.minimum.accumulate(np.append(row[0] + 1, steps) - columns) + columns
    return int(row[-1])


def wrong_words(found: str, truth: str) -> int:
    """Missing words, or extra ones if those are more, in any order. A Chinese character is one."""
    got, wanted = (Counter(re.findall(r"[!-~À-ž]+|\S", text)) for text in (found, truth))
    return max((wanted - got).total(), (got - wanted).total())
