"""Users' text in descriptions, and users' notes below them."""

import html

from hypothesis import given
from hypothesis import strategies as st

from tabtrial.tracking.addresses import ui_home
from tabtrial.tracking.markdown import DIVIDER, MOST_DESCRIPTION_CHARACTERS, escaped, rewritten

MARKED_UP = st.text("ab1 \n<>&[]()`*_\\|~#@:.-+=!é病")


@given(MARKED_UP)
def test_escaping_keeps_the_words_and_leaves_no_markup(text):
    assert html.unescape(escaped(text)) == " ".join(text.split())
    assert not set(escaped(text)) & set("<>[]`*\\|~@\n")


def test_plain_words_stay_readable_to_a_script():
    sentence = "it beats lightgbm-3 (gain in log_loss 0.02): by 5%"
    assert escaped(sentence) == sentence


@given(MARKED_UP, st.integers(0, 6000), st.integers(1, 3000))
def test_rewriting_keeps_notes_whole_and_fits_the_store(notes, n_more, n_words):
    notes = (notes + "n" * n_more).strip()
    description = rewritten(rewritten(notes, "earlier"), "word " * n_words)
    assert description.endswith(notes)
    assert len(description) <= max(MOST_DESCRIPTION_CHARACTERS, len(notes))
    assert rewritten(description, "word " * n_words) == description


def test_only_the_text_above_the_divider_is_replaced():
    assert rewritten(rewritten("mine", "first"), "second") == f"second\n\n{DIVIDER}\n\nmine"


def test_a_servers_address_is_printed_without_its_password():
    assert ui_home("https://ann:p@ss@mlflow.example/team/") == "https://mlflow.example/team/"
