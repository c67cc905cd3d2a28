"""The figures of Sun et al. 2020, "A Framework for Recommending Accurate and Diverse Items Using
Bayesian Graph Convolutional Neural Networks"."""

FOLDERS = {"beauty": "amazon-beauty-bgcf", "cds": "amazon-cds-bgcf", "movies": "amazon-movies-bgcf"}
TITLES = {"beauty": "Beauty", "cds": "CDs", "movies": "Movies"}

# Users, items and interactions. Beauty's 3,750 items are a misprint of 3,570.
TABLE_1 = {
    "beauty": (7068, 3750, 79_506),
    "cds": (43_169, 35_648, 777_426),
    "movies": (44_439, 25_047, 1_070_860),
}

# Recall, NDCG and serendipity at 20.
TABLE_2 = {
    "beauty": {
        "bpr": (0.1312, 0.0778, 0.0100),
        "neumf": (0.1152, 0.0692, 0.0081),
        "gcmc": (0.1082, 0.0659, 0.0077),
        "pinsage": (0.1378, 0.0821, 0.0138),
        "pinsage-lstm": (0.1354, 0.0786, 0.0135),
        "ngcf": (0.1513, 0.0917, 0.0151),
        "base": (0.1432, 0.0869, 0.0145),
        "bgcf": (0.1534, 0.0912, 0.0153),
    },
    "cds": {
        "bpr": (0.0794, 0.0501, 0.0097),
        "neumf": (0.1008, 0.0604, 0.0109),
        "gcmc": (0.0791, 0.0473, 0.0093),
        "pinsage": (0.1265, 0.0799, 0.0134),
        "pinsage-lstm": (0.1269, 0.0805, 0.0135),
        "ngcf": (0.1258, 0.0792, 0.0129),
        "base": (0.1455, 0.0907, 0.0161),
        "bgcf": (0.1506, 0.0948, 0.0168),
    },
    "movies": {
        "bpr": (0.0667, 0.0436, 0.0103),
        "neumf": (0.0820, 0.0511, 0.0110),
        "gcmc": (0.0638, 0.0401, 0.0084),
        "pinsage": (0.0872, 0.0559, 0.0114),
        "pinsage-lstm": (0.0886, 0.0567, 0.0115),
        "ngcf": (0.0866, 0.0555, 0.0112),
        "base": (0.1023, 0.0663, 0.0132),
        "bgcf": (0.1066, 0.0693, 0.0139),
    },
}

# The percentages of a drawn graph's edges that are spurious, in training, and in the test set.
TABLE_3 = {
    "beauty": {
        "degree": (98.5, 1.4, 0.1),
        "uniform": (98.4, 1.5, 0.1),
        "copying": (80.8, 18.3, 0.9),
    },
    "cds": {"degree": (98.9, 1.0, 0.1), "uniform": (98.8, 1.1, 0.1), "copying": (60.5, 38.3, 1.2)},
    "movies": {
        "degree": (98.9, 1.0, 0.1),
        "uniform": (98.7, 1.1, 0.2),
        "copying": (66.5, 32.4, 1.1),
    },
}

# On CDs: recall at 10 and 20, then NDCG at 10 and 20.
TABLE_4 = {
    "base": (0.0971, 0.1455, 0.0761, 0.0917),
    "sampled mean": (0.0989, 0.1459, 0.0769, 0.0921),
    "both means": (0.1004, 0.1486, 0.0784, 0.0938),
    "bgcf": (0.1016, 0.1506, 0.0791, 0.0948),
}
