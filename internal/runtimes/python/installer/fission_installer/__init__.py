"""The parts of the Python builder. They need only the standard library and pip."""
