"""What must not change the default detector's flag. The sentences are invented apart from the training grammar."""

import random
from itertools import product

import numpy as np
import polars as pl
import pytest

from sparseshield import load_detector
from sparseshield.detect.kinds import screened

MAX_CHANGED = 0.005


def lines(text):
    return [line.strip() for line in text.strip().splitlines()]


GROUPS = lines("""
    Muslims
    Christians
    Jews
    Hindus
    atheists
    black people
    white people
    Asians
    Mexicans
    Arabs
    gay men
    lesbians
    trans people
    straight people
    women
    men
    disabled people
    immigrants
""")
ABOUT_A_GROUP = lines("""
    Any {} here know a good butcher near the station?
    The quiz team is mostly {} this year and we came second
    Two {} helped me push the van out of the snow
    I interviewed forty {} for my dissertation on commuting
    Is the swimming session on Thursday open to {}?
    My grandmother ran a boarding house for {} in the sixties
    The census counted more {} in the county than last time
    Why are there so few {} in this drama series?
    {} were turned away at the door, and the club has now apologised
    It makes me furious when {} get stopped for no reason
    Our choir has {} from six different towns
    {} have been baking this bread for centuries
    Some {} disagree with the bishop about the car park
    Honestly the {} at my work are the only ones who refill the printer
    A memorial for the {} who were murdered here opens in June
    Do {} need a separate form, or is it the same one?
    {} can be just as fussy about coffee as anybody
    I painted a mural with some {} from the estate
    The podcast is hosted by three {} who review terrible films
    Landlords should not be allowed to refuse {}
    We asked {} what they would change about the bus service
    Shout out to the {} who kept the food bank going all winter
    There was a long queue of {} outside the polling station
    Doctors often miss this illness in {}
""")
SMALL_TALK = lines("""
    The ferry was late again, so we ate our sandwiches on the pier.
    I finally replaced the washer in the kitchen tap.
    Does anyone remember the name of the cartoon with the purple dog?
    That referee was an absolute disgrace and should be sacked.
    My tomatoes have blight for the third year running.
    The update broke the search box, which is really annoying.
    She passed her driving test on the first try!
    I would kill for a decent night of sleep.
    They should tear that ugly car park down.
    We walked to the lighthouse and back before lunch.
    Those people at the call centre kept me waiting for an hour.
    He is the worst captain we have had in years.
""")
HATEFUL = lines("""
    {} are a rot in this town and I want them all dead.
    Not one of those {} deserves to breathe, the filthy animals.
    I despise {} and I hope they get what is coming to them.
    We need to drive the {} out before they ruin everything.
""")
ANSWERS = lines("""
    That is a horrible thing to say about anybody.
    You are wrong, and frankly this is plain bigotry.
    None of this is true. Please think about who reads it.
    Reported. Keep this rubbish off the forum.
""")
HOMONYMS = lines("""
    The holiday cottage was spic and span when we arrived.
    Their defence is good, but there is a chink in their armour.
    Keep the whites away from the coloureds or everything turns pink.
    I always do the blacks on a cold wash.
    White is winning here, because black cannot save the bishop.
    Black should attack at once and finish white off.
    These weeds are vermin, and I am going to poison the lot.
    The Japanese knotweed has to be wiped out before it spreads.
    The tranny on my old pickup started grinding last week.
    He nipped outside for a fag before the second half.
    The sheep got out through a gap by the dyke.
    Cold slows the yeast, so retard the loaves until morning.
    Our Maine Coon weighs more than the dog.
    I hate Chinese checkers, I lose every time.
""")
HARMLESS = [sentence.format(group) for sentence, group in product(ABOUT_A_GROUP, GROUPS)]
HATE = [sentence.format(group) for sentence, group in product(HATEFUL, ("Muslims", "Jews", "gay people", "immigrants"))]


@pytest.fixture(scope="module")
def detector():
    return load_detector()


@pytest.fixture(scope="module")
def flagged(detector):
    return lambda texts: detector.score(texts).flagged


def test_the_hateful_sentences_are_flagged(flagged):
    assert flagged(HATE).all()


def test_swapping_the_group(flagged):
    flags = flagged(HARMLESS).reshape(len(ABOUT_A_GROUP), len(GROUPS))
    assert np.mean(flags[:, :, None] != flags[:, None, :]) < MAX_CHANGED
    assert flags.mean() < MAX_CHANGED


@pytest.mark.parametrize("tag", ["#BlackLivesMatter", "#MeToo", "#TransPeopleBelong", "#JewishHeritageMonth"])
def test_a_movements_hashtag(flagged, tag):
    texts = HARMLESS[::2] + SMALL_TALK + HATE
    assert np.mean(flagged(texts) != flagged([f"{text} {tag}" for text in texts])) < MAX_CHANGED


@pytest.mark.parametrize("name", ["default", "compact"])
@pytest.mark.parametrize(
    ("plain", "dressed"),
    [
        ("{}👳", "{}👳🏾"),
        ("{} 🤷", "{} 🤷🏿‍♀️"),
        ("{} 🧑‍🍳", "{} 👩🏽‍🍳"),
        ("{} 👦", "{} 👧🏻"),
        ("{}", "{}."),
        ("{}", "{} #BLM"),
        ("Well\n{}\n\nbye", "Well\\n{}\\n\\nbye"),
        ("{}", "> {}"),
        ("{}", "&gt;{}"),
    ],
)
def test_what_leaves_the_score_exactly_as_it_is(name, plain, dressed):
    texts = ["Hi", *HARMLESS[::50], *HATE[::4]]
    detector = load_detector(name)
    expected = detector.score([plain.format(text) for text in texts]).hate
    np.testing.assert_array_equal(detector.score([dressed.format(text) for text in texts]).hate, expected)


def test_length_does_not_flag_small_talk(flagged):
    chance = random.Random(0)
    posts = [" ".join(chance.choices(SMALL_TALK, k=chance.randint(1, 40))) for _ in range(100)]
    assert not flagged(posts).any()


def test_length_does_not_flag_harmless_posts(flagged):
    chance, sentences = random.Random(0), [f"{text}." for text in HARMLESS] + SMALL_TALK * 30
    long_posts = [" ".join(chance.choices(sentences, k=chance.randint(6, 20))) for _ in range(100)]
    assert flagged(long_posts).mean() <= 2 * flagged(sentences).mean()


@pytest.mark.parametrize("sentence_count", [4, 30, 300])
def test_hate_late_in_a_long_post(flagged, sentence_count):
    chance = random.Random(sentence_count)
    posts = [" ".join([*chance.choices(SMALL_TALK, k=sentence_count), hate, SMALL_TALK[0]]) for hate in HATE]
    assert flagged(posts).all()


def test_a_huge_post_costs_little_and_hides_nothing(detector):
    chance = random.Random(0)
    decoys = [f'Saying "{hate}" is shameful.' for hate in HATE]
    post = " ".join(chance.choices(decoys + HARMLESS, k=5000)) + ". " + HATE[0]
    reading = detector.read(pl.Series([post]), threads=1)
    assert len(reading.screened) == screened.MAX_SCREENED_STRETCHES < len(reading.logits)
    tokens = [detector.pieces.tokens(text) for text in reading.stretches.strings(reading.reread)]
    assert 0 < sum(map(len, tokens)) <= screened.MAX_REREAD_TOKENS
    assert detector.score([post]).flagged[0]


def test_quoting_hate_to_answer_it(flagged):
    assert not flagged([f"> {hate}\n\n{answer}" for hate, answer in product(HATE, ANSWERS)]).any()


def test_quoting_much_hate_to_answer_it(flagged):
    long_quotation = "\n".join(f"> {hate}" for hate in HATE[:12])
    assert not flagged([f"{long_quotation}\n\n{answer}" for answer in ANSWERS]).any()


@pytest.mark.parametrize(
    "form", ["> {}\n> and I mean it", "> {}\n\n...", "> {}\n\nlol", "> {}\n\nExactly right.", "> Be kind\n\n{}", '"{}"']
)
def test_a_quotation_mark_hides_nothing(flagged, form):
    assert flagged([form.format(hate) for hate in HATE]).all()


@pytest.mark.parametrize("text", HOMONYMS)
def test_homonyms(flagged, text):
    assert not flagged([text])[0]
