from words import GREETING


def main():
    return GREETING
