"""A lesson loop (MemRL) around any language model: recall, attempt, give feedback, reflect.

    python examples/lesson_loop.py

The model is a plain function from a prompt to a reply. This file brings a scripted one, so that it runs with
no account: pass your own to `solve`.
"""

import json
import tempfile
from pathlib import Path

from graphmem import AgentMemory, MemoryConfig


def solve(memory, model, task, check):
    """One attempt at a task. `check` gives what is wrong with an answer, or `None`."""
    lessons = memory.experience.retrieve(task, top_k_q=1)
    notes = "".join(f"A lesson from a similar task: {json.dumps(lesson.experience)}\n" for lesson in lessons)
    answer = model(f"{notes}Task: {task}")
    error = check(answer)
    memory.experience.feedback([lesson.id for lesson in lessons], reward=0 if error else 1)
    if error:
        lesson = model(f"Task: {task}\nAnswer: {answer}\nError: {error}\nWrite a lesson in one sentence.")
        memory.experience.write(task, lesson)
    return answer, error


def scripted_model(prompt):
    """It follows the lesson that it is given. It draws the right one only from a clear error."""
    if "Write a lesson" in prompt:
        return "Give dates as YYYY-MM-DD." if "ISO 8601" in prompt else "Give dates as MM/DD/YYYY."
    if "YYYY-MM-DD" in prompt:
        return "2030-03-01"
    return "03/01/2030" if "MM/DD/YYYY" in prompt else "1 March 2030"


def booking_system(answer):
    """The world of this example: an API whose first complaint is of no help."""
    if "-" in answer:
        return None
    return "expected an ISO 8601 date" if "/" in answer else "bad date"


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        AgentMemory(MemoryConfig(path=Path(folder, "lessons.db"))) as memory,
    ):
        for city in ("Oslo", "Lima", "Cairo", "Hanoi", "Perth", "Quito"):
            task = f"Fill in the date for a hotel booking in {city} on the first of March 2030"
            answer, error = solve(memory, scripted_model, task, booking_system)
            print(f"{city:6} {answer:13} {f'failed: {error}' if error else 'worked'}")
        print("\nWhat it has learned, the most useful first:")
        for lesson in memory.experience.retrieve("enter a booking's date", q_weight=1):
            print(f"  q = {lesson.q:.2f}  {lesson.experience}")


if __name__ == "__main__":
    main()
