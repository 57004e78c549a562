# The compiled module is private: the typed Python code around it is the interface.
from typing import Any

def __getattr__(name: str) -> Any: ...
