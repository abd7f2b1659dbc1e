"""Has the release of format 1 import a folder of notes, and keeps the store that it wrote.

Run it as a file, with that release installed. The store keeps the folder's path, so the path names no machine.
"""

import shutil
import tempfile
from pathlib import Path

import memvouch
from memvouch.exchange import import_files

ARCHIVE = Path(__file__).parent / "stores" / "notes-of-format-1.tar.xz"
IMAGE = f"![map](data:image/png;base64,{'iVBORw0K' * 40})"
NOTES = {
    "2024-03-05.md": "- Met the roofer\n- Went for a run\n- Saw the doctor\n",
    "2024-03-06.md": "- Went for a run\n",
    "trip.md": f"---\ndate: 2023-07-01\ntags: [alps]\n---\n# Trip\n\nBring crampons.\n\n{IMAGE}\n\nDoor 4711 {IMAGE}\n",
    "gift.md": "---\nfor: Dora\n---\nBuy a scarf.\n",
    "plain.txt": "Likes tea\nHas a dog\n",
}
FORGOTTEN = ("doctor", "4711", "Dora")


def write_notes(folder):
    folder.mkdir(parents=True)
    for name, text in NOTES.items():
        (folder / name).write_text(text)


def main():
    notes = Path("/tmp/sample-home/notes")
    write_notes(notes)
    with tempfile.TemporaryDirectory() as folder:
        with memvouch.open(Path(folder, "store"), embedder="none") as store:
            import_files(store, notes, actor="ana")
            ana = store.actor("ana")
            for memory in list(ana.memories()):
                if any(word in memory.text for word in FORGOTTEN):
                    ana.forget(memory.memory_id)
        shutil.make_archive(str(ARCHIVE).removesuffix(".tar.xz"), "xztar", folder, owner="root", group="root")
    shutil.rmtree(notes.parent)


if __name__ == "__main__":
    main()
