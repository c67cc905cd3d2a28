"""Write generated_orders.csv: an imaginary shop whose customers each have one or two hobbies.

Nothing in it is real data.
"""

import csv
import random
from datetime import datetime, timedelta
from pathlib import Path

HOBBIES = {
    "coffee": "beans grinder kettle filter scale mug press tamper jug cups",
    "garden": "trowel gloves seeds hose shears planter compost twine rake labels",
    "baking": "flour yeast tin whisk bowl scraper basket sieve rack paper",
    "camping": "tent stove lantern mat flask compass tarp pegs stool rope",
    "sketch": "pad pencils eraser ink nibs easel charcoal sharpener case marker",
    "cycling": "pump lock bell helmet lights tube saddle bottle pannier oil",
    "knitting": "yarn needles pattern hook bag markers tape buttons pins swift",
    "running": "shoes socks vest watch belt cap shorts torch gels roller",
}


def main() -> None:
    rng = random.Random(0)
    products = {
        hobby: [(f"{hobby[:3].upper()}-{n:02}", f"{hobby.title()} {word}") for n, word in numbered]
        for hobby, words in HOBBIES.items()
        for numbered in [enumerate(words.split(), 1)]
    }
    appeal = [1 / rank**0.7 for rank in range(1, 11)]
    lines = []
    for customer in range(1, 801):
        own = rng.sample(list(HOBBIES), rng.choice([1, 1, 2]))
        for _ in range(rng.randint(1, 6)):
            time = datetime(2026, 1, 1) + timedelta(minutes=rng.randrange(365 * 24 * 60))
            for _ in range(rng.randint(1, 3)):
                hobby = rng.choice(own if rng.random() < 0.9 else list(HOBBIES))
                (product,) = rng.choices(products[hobby], appeal)
                lines.append((time, f"C{customer:03}", *product, rng.choice([1, 1, 1, 2, 3])))
    with Path(__file__).with_name("generated_orders.csv").open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["date", "customer_id", "product_id", "product_name", "quantity"])
        writer.writerows(sorted(lines))


if __name__ == "__main__":
    main()
