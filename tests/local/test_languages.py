"""Training and zero-shot answers in other languages than English. The rows are model-labelled."""

import pytest

from judgevet.local import LocalProvider, train
from judgevet.reasons import explained
from tests.local.rows import other_models
from tests.support import read_lines

pytestmark = other_models

TOPIC = {"topic": {"type": "choice", "instructions": "What is it about?", "criteria": {"food": None, "sport": None}}}
ROWS = {
    "food": [
        ("The soup needs more salt.", "Die Suppe braucht mehr Salz.", "このスープは塩が足りない。"),
        ("I baked bread this morning.", "Ich habe heute Morgen Brot gebacken.", "今朝パンを焼きました。"),
        ("The apples are very sweet.", "Die Äpfel sind sehr süß.", "このりんごはとても甘い。"),
        ("We ordered fish for dinner.", "Wir haben Fisch zum Abendessen bestellt.", "夕食に魚を注文しました。"),
        ("Cheese is made from milk.", "Käse wird aus Milch gemacht.", "チーズは牛乳から作られる。"),
        ("Boil the rice for ten minutes.", "Kochen Sie den Reis zehn Minuten.", "米を十分間ゆでてください。"),
        ("She loves chocolate cake.", "Sie liebt Schokoladenkuchen.", "彼女はチョコレートケーキが大好きです。"),
    ],
    "sport": [
        ("Our team won the match.", "Unsere Mannschaft hat das Spiel gewonnen.", "私たちのチームは試合に勝った。"),
        ("He runs a marathon every year.", "Er läuft jedes Jahr einen Marathon.", "彼は毎年マラソンを走る。"),
        ("The referee showed a red card.", "Der Schiedsrichter zeigte die rote Karte.", "審判はレッドカードを出した。"),
        ("She plays tennis on Sundays.", "Sie spielt sonntags Tennis.", "彼女は日曜日にテニスをします。"),
        ("The swimmer broke the record.", "Der Schwimmer brach den Rekord.", "水泳選手が記録を破った。"),
        ("We ski in the mountains.", "Wir fahren in den Bergen Ski.", "私たちは山でスキーをします。"),
        ("The stadium was full of fans.", "Das Stadion war voller Fans.", "スタジアムはファンでいっぱいだった。"),
    ],
}
YORUBA = "Mo fẹ́ kí ẹ dá owó mi padà nítorí pé ẹrù náà kò dé rárá."


def rows(*languages):
    return [
        {"id": f"{label}{number}-{language}", "state": texts[language], "expected": {"topic": label}}
        for label, sentences in ROWS.items()
        for number, texts in enumerate(sentences)
        for language in languages
    ]


def test_other_languages_get_a_multilingual_encoder_and_translations_stay_together(tmp_path):
    report = train(rows(0, 1, 2), TOPIC, tmp_path, holdout=0.3, fast=True)
    assert "multilingual" in report.encoder
    records = read_lines(report.holdout_records)
    sentences = {record["id"].partition("-")[0] for record in records}
    assert len(records) == 3 * len(sentences) == 3 * len({record["family_fingerprint"] for record in records})


@pytest.mark.parametrize(("encoder", "expected"), [(None, ("unfamiliar",) * 2), ("multilingual", ("food", "sport"))])
def test_english_rows_teach_other_languages_only_to_a_multilingual_encoder(tmp_path, encoder, expected):
    train(rows(0), TOPIC, tmp_path, holdout=0, fast=True, encoder=encoder)
    replies = LocalProvider(tmp_path).system_one_batch(
        ["La sopa tiene demasiada sal.", "彼らは決勝戦で勝った。"], TOPIC
    )
    assert tuple(reply.answers["topic"].cannot_tell or reply.answers["topic"].choice for reply in replies) == expected


def test_the_english_model_names_the_multilingual_one_which_answers():
    asked = rows(1, 2)
    reason = LocalProvider().system_one(asked[0]["state"], TOPIC).answers["topic"].cannot_tell
    assert "model 'multilingual'" in explained(reason)
    *replies, unread = LocalProvider("multilingual").system_one_batch([*(row["state"] for row in asked), YORUBA], TOPIC)
    assert [reply.answers["topic"].choice for reply in replies] == [row["expected"]["topic"] for row in asked]
    assert (unread.model, unread.answers["topic"].cannot_tell) == ("local-zero-shot-multilingual-3", "language")


@pytest.mark.parametrize(
    "instructions",
    ["Ist der Text frei von Beleidigungen?", "Does the customer want a refund? Kaputte Artikel zählen nicht."],
)
def test_instructions_that_it_could_misread_are_not_followed(instructions):
    reply = LocalProvider("multilingual").system_one("Danke!", {"q": {"type": "noul", "instructions": instructions}})
    assert reply.answers["q"].cannot_tell == "question_language"
