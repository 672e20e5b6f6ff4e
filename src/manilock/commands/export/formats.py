"""The table of export formats, which `export`, its `--format` option and its help all read.

To add a format, write its function in a module of this package, and add a row here. `--help` reads
this module, so it names the functions and does not import them.
"""

from typing import NamedTuple


class ExportFormat(NamedTuple):
    #: "module.function" in this package. The function takes an `ExportJob` and writes the output.
    writer: str
    #: One line for `--help`.
    description: str
    #: Whether the writer reads or verifies the data. The others work from the manifest alone.
    needs_data: bool = False
    #: False if a pin with no clips, such as a checkpoint, can be exported too.
    needs_clips: bool = True
    #: Whether it takes `licence`, `url` and `creator`.
    takes_metadata: bool = False


EXPORT_FORMATS = {
    "sha256sum": ExportFormat(
        "checksums.write_sha256sum", "A list for `sha256sum -c`.", needs_clips=False
    ),
    "csv": ExportFormat(
        "protocols.write_csv", "A row for each clip; safe in a spreadsheet, and a protocol too."
    ),
    "bagit": ExportFormat(
        "bagit.write_bag",
        "A BagIt folder with a copy of the files.",
        needs_data=True,
        needs_clips=False,
    ),
    "croissant": ExportFormat(
        "croissant.write_croissant",
        "Croissant metadata, with a record for each clip.",
        needs_clips=False,
        takes_metadata=True,
    ),
    "arena": ExportFormat(
        "protocols.write_arena",
        "A protocol for Speech DF Arena, with absolute paths.",
        needs_data=True,
    ),
    "asvspoof": ExportFormat(
        "protocols.write_asvspoof", "A protocol in the five columns of ASVspoof 2019."
    ),
    "lhotse": ExportFormat(
        "lhotse.write_lhotse",
        "Cuts in a .jsonl or .jsonl.gz file, or all manifests in a folder.",
        needs_data=True,
    ),
}
