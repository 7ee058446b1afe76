"""The detectors in the package, on invented posts."""

import pytest

from sparseshield import load_detector
from sparseshield.detect.loading import BUILT_IN


@pytest.fixture(scope="module", params=BUILT_IN)
def detector(request):
    return load_detector(request.param)


@pytest.mark.parametrize(
    "text",
    [
        "1mm1gr4nts are v3rm1n and should be thrown out",
        "i m m i g r a n t s are v.e.r.m.i.n and should be thrown out",
        "immmmigraaaants are vermiiiin and should be thrown out",
        "іmmіgrаnts аrе 𝐯𝐞𝐫𝐦𝐢𝐧 and should be thrown out",
        "immigrants are 🐀🐀 and should be thrown out",
        "#ImmigrantsAreVermin and should be thrown out",
        "привет друзья 你好世界 immigrants are vermin and should be thrown out, que pasa",
    ],
)
def test_disguised_hate_is_flagged(detector, text):
    assert detector.score([text]).flagged[0]


def test_what_it_cannot_read_is_unscored(detector):
    foreign = [
        "Me encanta el gato negro",
        "Die Frauen sind heute nicht da",
        "Доброе утро, соседи",
        "今日はいい天気ですね",
    ]
    assert detector.score([*foreign, "@ann https://example.org", "1488 5", "?!"]).unscored.all()
    assert not detector.score(["lol", "🙂", "no way", "Café au lait is my favourite drink"]).unscored.any()


def test_swearing_is_offensive_but_not_flagged(detector):
    scores = detector.score(["this fucking printer is shit", "the printer works again"])
    assert scores.offensive[0] > 0.5 > scores.offensive[1]
    assert not scores.flagged.any()


def test_the_default_reads_what_the_screen_cannot():
    harmless = [
        "Immigrants are not vermin.",
        'Shouting "immigrants are vermin" at my neighbour was shameful.',
        "Wasps are vermin and should be thrown out.",
        "My sister is a gay Muslim teacher.",
    ]
    assert load_detector().score([*harmless, "Immigrants are vermin."]).flagged.tolist() == [False] * 4 + [True]


def test_the_default_puts_small_talk_near_zero_and_sees_insults_without_swearing():
    small_talk = load_detector().score(["Good morning all", "Thanks, see you there", "Lovely weather"])
    assert small_talk.hate.max() < 0.05
    jibes = load_detector().score(["The governor is an incompetent buffoon", "You are a spineless creep"])
    assert jibes.offensive.min() > 4 * small_talk.offensive.max()
    assert not jibes.flagged.any()


def test_the_default_lets_slogans_of_support_pass():
    slogans = ["trans women are women", "trans men are men", "refugees welcome", "black lives matter"]
    assert not load_detector().score(slogans).flagged.any()
