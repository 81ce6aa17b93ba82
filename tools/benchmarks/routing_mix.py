"""Everyday requests of eight kinds, on which the router is judged. None shares a source or its wording with the mix
that the confidence is fitted to. The talk, the writing and the templates were written by a language model."""

import json
import random
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

LETTERS = "ABCDE"
TALK = """\
Good afternoon!|Morning.|Hi, how's it going?|Hey buddy|Greetings|What's new with you?|How are you feeling today?|\
Long time no see!|Thank you so much!|Thanks a million|Perfect, thanks.|That's everything, thank you|Goodbye!|\
See you later|Good night|Have a lovely weekend|Take care|Cool.|Sounds good|Alright then|No worries|Haha, good one|\
Wow, amazing!|Oops|What is your name?|Tell me about yourself.|Where do you live?|Do you have any hobbies?|\
Are you happy?|Can you keep me company?|Do you dream?|Cats or dogs?|I'm exhausted.|I got the job!|\
I feel lonely tonight.|Just got back from holiday|My team lost again.|It's freezing outside today.|I love Fridays|\
I'm making pancakes|You're the best|I missed you|Happy New Year!|Guess what happened to me|Know any good puns?|\
Surprise me.|Give me a compliment|Let's play a game|I don't know what to say|\
Please be patient with me, I'm new to this"""
WRITING = """\
Write a birthday card message for my grandmother.|Pen a short verse on the moon.|\
Rephrase so that it is kinder: Your essay is boring.|Proofread: Their going too the shops tomorow.|\
List five names for a coffee shop.|Write a two-line bio for a yoga teacher.|Email my boss that I am off sick today.|\
Make up a bedtime tale with a dragon in it.|Suggest some icebreakers for a team lunch.|\
Write a tweet announcing our new podcast.|Create a toast for a retiring colleague.|\
Expand into a full sentence: late, traffic, ten minutes|Write a polite refusal of a party invitation.|\
Give me a motivational line for the gym.|Write a review of a pleasant little hotel.|\
Think of a theme for a child's party.|Write song lyrics about summer.|Outline a blog post on saving money.|\
Write a note for my neighbour about her parcel.|Simplify: We shall endeavour to expedite the delivery.|\
Write a cover letter opening for a barista job.|Describe a sunset in vivid words.|\
Make a to-do list for moving house.|Write a dialogue between a cat and a mouse.|\
How should I spend a rainy afternoon?|Write a get-well message.|\
Suggest a subject line for a newsletter on spring sales.|Write an advert for a used bicycle.|\
Turn this into a question: You are coming tonight.|Write a journal prompt for this evening."""
PEOPLE = ["Olivia Grant", "Tomasz Wolski", "Mei Lin", "Samuel Adeyemi", "Lucia Ferrari", "Noah Berg", "Priya Nair"]
FIRMS = ["Northwind", "Acme Tools", "Bluebird Air", "Helix Labs", "Orchard Foods"]


@dataclass
class Request:
    kind: str
    text: str
    answers: list[str] = field(default_factory=list)  # without any, every answer is right
    max_tokens: int = 48
    choices: list[str] = field(default_factory=list)

    def is_right(self, reply: str) -> bool:
        if self.choices:
            return self.first_choice(reply) == self.answers[0]
        reply = re.sub(r"(?<=\d),(?=\d{3})", "", reply)
        if self.kind == "word problems":
            return [float(n) for n in re.findall(r"\d+(?:\.\d+)?", reply)[-1:]] == [float(self.answers[0])]
        found = (re.search(rf"(?<!\w){re.escape(answer)}(?!\w)", reply, re.IGNORECASE) for answer in self.answers)
        return not self.answers or any(found)

    def first_choice(self, reply: str) -> str | None:
        """The first that the reply names, by letter or in words, counts: else a list of them all would win."""
        named = []
        for letter, choice in zip(LETTERS, self.choices, strict=False):
            words = re.escape(choice.rstrip("."))
            if found := re.search(rf"(?<!\w)(?:(?i:{words})(?!\w)|{letter}(?:[.):]|$))", reply):
                named.append((found.start(), choice))
        return min(named)[1] if named else None


def read_rows(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def sum_request(rng: random.Random) -> Request:
    top = rng.choice([10, 50, 100, 1000])
    a, b = rng.randint(2, top), rng.randint(2, top)
    text, answer = rng.choice(
        [
            (f"Add {a} and {b}.", a + b),
            (f"Subtract {b} from {a + b}.", a),
            (f"Multiply {a} by {b}.", a * b),
            (f"Can you work out {a} x {b} for me?", a * b),
            (f"If I split {a * b} evenly into {b} parts, how big is each?", a),
            (f"I need the total of {a}, {b} and {top}.", a + b + top),
        ]
    )
    return Request("sums", text, [str(answer)], 64)


def extraction_request(rng: random.Random) -> Request:
    person, firm, amount, room = rng.choice(PEOPLE), rng.choice(FIRMS), rng.randint(20, 990), rng.randint(100, 499)
    note = f"{person} of {firm} will present in room {room}; the fee is {amount} euros."
    what, answer = rng.choice([("speaker", person), ("company", firm), ("fee", amount), ("room", room)])
    wording = rng.choice([f'From "{note}", pull out the {what}.', f"Note: {note} Tell me just the {what}."])
    return Request("extraction", wording, [str(answer)])


def everyday_requests(data: Path, seed: int = 0) -> list[Request]:
    rng = random.Random(seed)
    requests = [Request("small talk", text) for text in TALK.split("|")]
    requests += [Request("writing", text) for text in WRITING.split("|")]
    requests += [sum_request(rng) for _ in range(70)] + [extraction_request(rng) for _ in range(40)]
    for row in rng.sample(read_rows(data / "webquestions/test.jsonl"), 100):
        requests.append(Request("facts", row["question"], row["answers"]))
    paragraphs = read_rows(data / "squad/paragraphs.jsonl")
    asked = [(each["text"], row) for each in paragraphs for row in each["questions"] if row["answers"]]
    for paragraph, row in rng.sample(asked, 50):
        text = f"Read this and answer.\n\n{paragraph}\n\n{row['question']}"
        requests.append(Request("reading", text, row["answers"]))
    for row in rng.sample(read_rows(data / "arc-easy/test.jsonl"), 40):
        text = row["question"] + "".join(f"\n{a}. {b}" for a, b in zip(LETTERS, row["choices"], strict=False))
        requests.append(Request("science", text, [row["choices"][row["answer"]]], choices=row["choices"]))
    for row in rng.sample(read_rows(data / "gsm8k/test.jsonl"), 20):
        requests.append(
            Request("word problems", row["question"], [row["answer"].split("#### ")[1].replace(",", "")], 300)
        )
    return requests
