"""Shopping lists of one aisle each, drawn at random, so that their labels are known and few are near copies."""

import random

AISLES = {
    "fruit": "apples pears plums grapes lemons mangoes cherries melons figs peaches limes oranges bananas berries",
    "tools": "hammers nails saws drills pliers screws chisels wrenches clamps bolts spanners rivets axes sandpaper",
    "clothes": "shirts socks coats scarves jeans gloves skirts jackets hats dresses boots belts shorts pyjamas",
    "music": "violins drums flutes pianos trumpets cellos guitars harps oboes banjos tubas clarinets cymbals horns",
}
THREE = ("fruit", "tools", "clothes")
QUESTIONS = {"aisle": {"type": "choice", "instructions": "Which aisle?", "criteria": dict.fromkeys(THREE)}}


def lists(count, seed=0, aisles=THREE):
    chance = random.Random(seed)
    states = (", ".join(chance.sample(AISLES[chance.choice(aisles)].split(), 5)) for _ in range(count))
    return [{"id": f"r{seed}-{number}", "state": state} for number, state in enumerate(states)]


def aisle_of(state):
    return next(aisle for aisle, words in AISLES.items() if state.split(",")[0].strip() in words.split())


def label_until(work, stage, answer=aisle_of):
    while work.progress.stage != stage and (tasks := work.next(20)):
        for task in tasks:
            label = answer(task.state)
            work.skip(task.id) if label is None else work.label(task.id, {"aisle": label})
    return work.progress
