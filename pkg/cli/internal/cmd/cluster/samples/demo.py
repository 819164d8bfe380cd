import platform


def main() -> str:
    return f"Hello, world, from Python {platform.python_version()}!\n"
