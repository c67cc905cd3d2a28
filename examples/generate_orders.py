"""Write the generated_*.csv files: an imaginary shop whose customers each have one or two hobbies.

Nothing in them is real data.
"""

import csv
import random
from collections.abc import Iterable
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
NEW_PRODUCTS = {"coffee": "roaster", "camping": "hammock", "knitting": "loom"}
OUTDOORS = {"garden", "camping", "cycling", "running"}
TYPICAL_AGES = dict(zip(HOBBIES, [35, 60, 45, 32, 25, 38, 62, 28], strict=True))
PRODUCTS = {
    hobby: [(f"{hobby[:3].upper()}-{n:02}", f"{hobby.title()} {word}") for n, word in numbered]
    for hobby, words in HOBBIES.items()
    for numbered in [enumerate(words.split(), 1)]
}
APPEAL = [1 / rank**0.7 for rank in range(1, 11)]

Tastes = dict[str, list[str]]


def write(name: str, header: str, rows: Iterable[tuple]) -> None:
    with Path(__file__).with_name(f"generated_{name}.csv").open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header.split(), *rows])


def some_time(rng: random.Random) -> datetime:
    return datetime(2026, 1, 1) + timedelta(minutes=rng.randrange(365 * 24 * 60))


def write_orders(rng: random.Random) -> Tastes:
    tastes, lines = {}, []
    for customer in (f"C{number:03}" for number in range(1, 801)):
        own = tastes[customer] = rng.sample(list(HOBBIES), rng.choice([1, 1, 2]))
        for _ in range(rng.randint(1, 6)):
            time = some_time(rng)
            for _ in range(rng.randint(1, 3)):
                hobby = rng.choice(own if rng.random() < 0.9 else list(HOBBIES))
                (product,) = rng.choices(PRODUCTS[hobby], APPEAL)
                lines.append((time, customer, *product, rng.choice([1, 1, 1, 2, 3])))
    write("orders", "date customer_id product_id product_name quantity", sorted(lines))
    return tastes


def write_products(rng: random.Random) -> None:
    """Every product, and three that nobody has bought."""
    rows = []
    for hobby, products in PRODUCTS.items():
        word = NEW_PRODUCTS.get(hobby)
        new = [(f"{hobby[:3].upper()}-11", f"{hobby.title()} {word}")] if word else []
        for product in products + new:
            place = "outdoors" if hobby in OUTDOORS else "indoors"
            tags = [place, *rng.sample(["gift", "starter", "premium", "eco"], rng.randint(0, 2))]
            price = rng.lognormvariate(3.5 if "premium" in tags else 2.5, 0.5)
            rows.append((*product, hobby, "|".join(tags), f"{price:.2f}"))
    write("products", "product_id title category tags price", rows)


def write_customers(tastes: Tastes, rng: random.Random) -> None:
    """Every customer, and two who have bought nothing."""
    rows = []
    for customer, own in tastes.items():
        age = max(18, round(rng.gauss(TYPICAL_AGES[own[0]], 8)))
        is_rural = rng.random() < (0.7 if own[0] in OUTDOORS else 0.2)
        newsletter = rng.choices([own[0], rng.choice(list(HOBBIES)), ""], [6, 1, 3])[0]
        rows.append((customer, age, "country" if is_rural else "city", newsletter))
    rows += [("C801", 63, "city", "knitting"), ("C802", 30, "country", "camping")]
    write("customers", "customer_id age area newsletter", rows)


def write_ratings(tastes: Tastes, rng: random.Random) -> None:
    """Stars from a product's quality, a customer's leniency, and whether it is their hobby."""
    quality = {item: rng.gauss(0, 0.45) for each in PRODUCTS.values() for item, _ in each}
    rows = []
    for customer, own in tastes.items():
        leniency, wanted = rng.gauss(0, 0.35), rng.randint(4, 11)
        rated: dict[str, int] = {}
        while len(rated) < wanted:
            hobby = rng.choice(own if rng.random() < 0.6 else list(HOBBIES))
            ((item, _),) = rng.choices(PRODUCTS[hobby], APPEAL)
            stars = rng.gauss((4.1 if hobby in own else 2.6) + quality[item] + leniency, 0.5)
            rated[item] = min(5, max(1, round(stars)))
        rows += [(some_time(rng), customer, item, stars) for item, stars in rated.items()]
    write("ratings", "date customer_id product_id rating", sorted(rows))


def main() -> None:
    tastes = write_orders(random.Random(0))
    write_products(random.Random(1))
    write_customers(tastes, random.Random(2))
    write_ratings(tastes, random.Random(3))
    customers = ["C001", "C001", "C002", "C003", "C999"]
    products = ["COF-01", "KNI-04", "GAR-02", "RUN-07", "CAM-01"]
    write("pairs", "customer_id product_id", zip(customers, products, strict=True))


if __name__ == "__main__":
    main()
