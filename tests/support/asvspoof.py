"""Stand-ins for ASVspoof 2021 and ASVspoof 5, with the published archives, names and rows."""

import hashlib
import json
import re

from manilock.project.recipes import bundled_folder
from support.corpora import clip, shard, tarred, under

PHASES = ["eval", "eval", "progress", "hidden"]


def la_row(number, id=None, phase=None, is_spoof=None):
    is_spoof = number % 3 if is_spoof is None else is_spoof
    channel = "alaw ita_tx" if number % 2 else "none -"
    kind = f"A{7 + number % 13:02} spoof" if is_spoof else "bonafide bonafide"
    phase = phase or PHASES[number % 4]
    trim = "only_speech" if phase == "hidden" else "notrim"
    return f"LA_{number % 67:04} {id or f'LA_E_{number:07}'} {channel} {kind} {trim} {phase}"


def df_row(number):
    kind, vocoder = (
        ("A14 spoof", "traditional_vocoder") if number % 3 else ("- bonafide", "bonafide")
    )
    rest = f"notrim {PHASES[number % 4]} {vocoder} - - - -"
    return f"LA_{number % 2:04} DF_E_{number:07} low_mp3 asvspoof {kind} {rest}"


def five_row(letter, number):
    codec = f"C05 2 {letter}_{number + 99:010}" if number % 2 else "- 0 -"
    kind = "AC1 A26 spoof" if number % 3 else "- bonafide bonafide"
    return f"{letter}_{number % 2:04} {letter}_{number:010} F {codec} {kind} -"


def text(rows):
    return "".join(f"{row}\n" for row in rows)


def flacs(rows):
    return {f"{row.split()[1]}.flac": clip(row.split()[1], "FLAC", 64) for row in rows}


LA_ROWS, DF_ROWS = [la_row(n) for n in range(12)], [df_row(n) for n in range(12)]
#: The verifier's key has as many fields as the detector's. Here it even has the same ids.
ASV_KEY = text(row.replace("bonafide bonafide", "bonafide target") for row in LA_ROWS[::-1])


def la_keys(rows=LA_ROWS):
    return {
        "keys/LA/ASV/trial_metadata.txt": ASV_KEY,
        "keys/LA/CM/trial_metadata.txt": text(rows),
        "keys/LA/CM/LFCC-GMM/score.txt": "LA_E_0000000 0.5\n",
    }


def la_audio(files=None):
    files = files or flacs(LA_ROWS)
    ids = text(name.removesuffix(".flac") for name in files)
    others = {"ASVspoof2021.LA.cm.eval.trl.txt": ids, "README.LA.txt": "x", "LICENSE.txt": "y"}
    return under("ASVspoof2021_LA_eval", under("flac", files) | others)


DF_KEYS = {"keys/DF/CM/trial_metadata.txt": text(DF_ROWS)}


def df_parts():
    """Return the files in each of the four archives."""
    parts = [under("flac", flacs(DF_ROWS[n::4])) for n in range(4)]
    parts[0] |= {"README.DF.txt": "x", "LICENSE.DF.txt": "y"}
    return {
        f"ASVspoof2021_DF_eval_part0{n}.tar.gz": under("ASVspoof2021_DF_eval", files)
        for n, files in enumerate(parts)
    }


FIVE_ROWS = {letter: [five_row(letter, n) for n in range(10)] for letter in "TDE"}


def five_archives():
    """Return the files in each archive."""
    archives = {}
    for letter, folder, count in (("T", "flac_T", 5), ("D", "flac_D", 3), ("E", "flac_E_eval", 10)):
        for n in range(count):
            rows = FIVE_ROWS[letter][n::count]
            rows += [f"- {letter}_A0000000001"] if letter != "T" and not n else []
            archives[f"flac_{letter}_a{'abcdefghij'[n]}.tar"] = under(folder, flacs(rows))
    archives["ASVspoof5_protocols.tar.gz"] = {
        "ASVspoof5.train.tsv": text(FIVE_ROWS["T"]),
        "ASVspoof5.dev.track_1.tsv": text(FIVE_ROWS["D"]),
        "ASVspoof5.eval.track_1.tsv": text(FIVE_ROWS["E"]),
        "ASVspoof5.eval.track_2.enroll.tsv": "E_0001 E_A0000000001\n",
        "ASVspoof5.eval.track_2.trial.tsv": "E_0001 E_0000000000 F bonafide target\n",
        "ASVspoof5.codec.config.csv": "id,codec\nC5,mp3\n",
    }
    return archives


def packed(archives):
    return {name: tarred(files, "gz" * name.endswith("gz")) for name, files in archives.items()}


def unpacked(archives):
    return {path: data for files in archives.values() for path, data in files.items()}


def hub_copy(rows, keys):
    """Return the benchmark's copy of a key's clips. `keys` names each field in `notes`."""
    notes = [dict(zip(keys.split(), row.split(), strict=False)) for row in rows]
    files = flacs(rows)
    columns = {
        "path": list(files),
        "audio": [{"bytes": data, "path": name} for name, data in files.items()],
        "label": [int(note.pop("label") == "spoof") for note in notes],
        "notes": [json.dumps({k: v for k, v in note.items() if k != "-"}) for note in notes],
    }
    return {"data/test-00000-of-00001.parquet": shard(columns), "README.md": "A stand-in.\n"}


def recipe_with_key_at(web, folder, name, archive):
    """Return a built-in recipe's file, changed only to find this key archive on `web`."""
    recipe = (bundled_folder("manifests/recipes") / f"{name}.toml").read_text("utf-8")
    recipe = recipe.replace("https://www.asvspoof.org", web.url)
    recipe = re.sub(r"(?m)^md5 = .*", f'md5 = "{hashlib.md5(archive).hexdigest()}"', recipe)
    (folder / f"{name}.toml").write_text(re.sub(r"(?m)^sha256 = .*", "", recipe), "utf-8")
    return folder / f"{name}.toml"
