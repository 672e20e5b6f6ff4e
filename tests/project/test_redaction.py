"""What records and reports hide, and what they keep. Every secret here is made up."""

import os
import time
from pathlib import Path

import pytest
from support.corpora import clip, labelled, write

import manilock
from manilock.model.secrets import redact_secrets
from manilock.project.redact import Redactor
from manilock.reports.path_shortener import PathShortener

pytestmark = pytest.mark.skipif(os.name == "nt", reason="uses POSIX paths")

JWT = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.madeUp"


@pytest.fixture
def redactor(project, monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    monkeypatch.setenv("MY_PASSWORD", "from-the-environment")
    monkeypatch.setenv("VOICES_KEY", "made/up+1234")
    monkeypatch.setenv("DB_PASS", "pw12")
    monkeypatch.setenv("TOKEN_FOR_CI", "another-made-up")
    monkeypatch.setenv("SORT_KEY", "duration")
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "false")
    return Redactor(Path("/proj"), {"lab": "/mnt/a b"})


@pytest.mark.parametrize(
    ("word", "recorded"),
    [
        ("--data=/mnt/a b/wav", "--data={data:lab}/wav"),
        ("/mnt/a bc/x", "{local}/x"),
        ("/proj/conf/a.yml", "{project}/conf/a.yml"),
        ("/project2/a.yml", "{local}/a.yml"),
        ("cd /srv/me/code && run >/dev/null", "cd {local}/code && run >/dev/null"),
        ("scp:/srv/a.scp,-", "scp:{local}/a.scp,-"),
        ("-I/srv/include", "-I{local}/include"),
        ("file:///srv/me/mlruns", "{local}/mlruns"),
        ("sqlite:////opt/alice/mlflow.db", "sqlite:///{local}/mlflow.db"),
        ("${X:-/opt/alice/k}", "${X:-{local}/k}"),
        ("//opt/alice/l", "{local}/l"),
        ("cannot open '/opt/my lab/alice/a.wav'", "cannot open '{local}/a.wav'"),
        ("cannot open /opt/my lab/alice/a.wav: gone", "cannot open {local}/a.wav: gone"),
        ("--model=/mnt/My Drive (old)/alice/m 2.pt", "--model={local}/m 2.pt"),
        ("/Users/Alice Smith/OneDrive - Some Lab/m.pt", "{local}/m.pt"),
        ("/home/a.smith jr/m.pt", "{local}/m.pt"),
        ("/Volumes/Alice's disk/R&D/m.pt", "{local}/m.pt"),
        (r"cat /mnt/my\ lab/alice/a.txt", "cat {local}/a.txt"),
        ("/opt/env/bin/python src/eval.py conf/a.yml", "{local}/python src/eval.py conf/a.yml"),
        ("cp /srv/a.txt out/b.txt", "cp {local}/a.txt out/b.txt"),
        ("/srv/a:/srv/b,/srv/c", "{local}/a:{local}/b,{local}/c"),
        (r"C:\Users\me\m.pt", "{local}/m.pt"),
        (r"C:\Users\Alice Smith\My Models\m.pt", "{local}/m.pt"),
        (r"C:\Users\Alice Smith", "{local}/~"),
        (r"..\..\Users\alice\m.pt", "{local}/m.pt"),
        ("/home/alice", "{local}/~"),
        ("../../../home/alice/m.pt", "{local}/m.pt"),
        ("ckpt=./../../nfs/home/Alice Smith/m.pt", "ckpt={local}/m.pt"),
        ("/proj/../home/alice/m.pt", "{project}/{local}/m.pt"),
        ("../../scratch/me/m.pt", "{local}/m.pt"),
        ("~alice/m.pt", "{local}/m.pt"),
        ("https://me:pw@example.invalid/a?s=1", "https://{secret}@example.invalid/a?{secret}"),
        ("postgres://me:p/w@example.invalid/db", "postgres://{secret}@example.invalid/db"),
        ("HF_TOKEN=a b", "HF_TOKEN={secret}"),
        ("AZURE_STORAGE_KEY=ab/Cd1ef2GH3ijkl==", "AZURE_STORAGE_KEY={secret}"),
        ("MODEL_KEY=made1upabcd", "MODEL_KEY={secret}"),
        ("--key=ab/cd+ef12", "--key={secret}"),
        ("--api_keys=abc,def", "--api_keys={secret}"),
        ("AWS_ACCESS_KEY_ID=madeup", "AWS_ACCESS_KEY_ID={secret}"),
        ("me:pw@tcp(db:3306)/a", "me:{secret}@tcp(db:3306)/a"),
        ("sv=1&sig=a1b2c3d4e5f6g7", "sv=1&sig={secret}"),
        ("/mnt/v1.final copy/alice/m.pt", "{local}/m.pt"),
        ("API_KEY_VOICES=made1up2abcd", "API_KEY_VOICES={secret}"),
        ("env HF_TOKEN_READ=made1up2abcd tool", "env HF_TOKEN_READ={secret} tool"),
        ("sshpass -p madeup scp a b", "sshpass -p {secret} scp a b"),
        ("mysql -u me -p'made up' db; mkdir -pv a", "mysql -u me -p{secret} db; mkdir -pv a"),
        ("mysqldump -p db | sort -pv", "mysqldump -p db | sort -pv"),
        ("tool --db-pw madeup --jwt abc", "tool --db-pw {secret} --jwt {secret}"),
        ("--creds=me:madeup", "--creds={secret}"),
        *((word, word) for word in ("--pw=0.5", "--creds=c.json", "--token-type=bpe5k2unigram")),
        *((word, word) for word in ("--token_dropout=0.1", "--key_column=file", "--sig-level=1")),
        ("--key=abcdefgh", "--key={secret}"),
        ("+logger.comet.key=abc", "+logger.comet.key={secret}"),
        ("log={api_key:abc,name:x}", "log={api_key:{secret},name:x}"),
        ('{"apiKey": "a\\"b", "n": 1}', '{"apiKey": {secret}, "n": 1}'),
        ('{\\"comet_key\\":\\"abc\\"}', '{\\"comet_key\\":{secret}}'),
        ("Server=db;Uid=me;Pwd=a,b;Port=1", "Server=db;Uid=me;Pwd={secret};Port=1"),
        ("AccountName=a;AccountKey=b/c==;X=1", "AccountName=a;AccountKey={secret};X=1"),
        ("tool --api-key abc --max-tokens 5", "tool --api-key {secret} --max-tokens 5"),
        ("env A_KEY=abc tool --key 'd e' -v", "env A_KEY={secret} tool --key {secret} -v"),
        ("Authorization: Bearer abc", "Authorization: {secret} {secret}"),
        ("x" + "from-the-environment", "x{secret}"),
        ("--voice=made/up+1234", "--voice={secret}"),
        ("made%2Fup%2B1234", "{secret}"),
        ("pw12", "{secret}"),
        ("another-made-up", "{secret}"),
        *((token, "{secret}") for token in (JWT, "hf_" + "a" * 30, "xoxb-" + "1" * 20)),
        *((token, "{secret}") for token in ("AIza" + "b" * 35, "sk-proj-" + "a1" * 12)),
    ],
)
def test_paths_and_secrets_stay_out_of_records(redactor, word, recorded):
    assert redactor.words([word]) == (recorded,)
    assert redactor.words([recorded]) == (recorded,)


@pytest.mark.parametrize(
    "command",
    [
        "--key X",
        "--comet-key X",
        "--pass X",
        "--hf-token X",
        "--subscriptionKey X",
        "--api-key-2 X",
        "--opts WANDB.API_KEY X",
        "wandb login X",
        "-u bob:X -u a.py",
    ],
)
def test_a_secret_may_be_the_next_word(redactor, command):
    words = redactor.words(command.replace("X", "hunter2").split())
    assert words == tuple(command.replace("X", "{secret}").split())


@pytest.mark.parametrize(
    "command",
    [
        "a/b/c ../a/b ../data ../../data/wav ~/m.pt data/home/kitchen/a.wav n /2 s/a/b/",
        "--key=keys/cm.txt --key keys/LA/CM --key trial_metadata.txt --key label",
        "--cm-key ../ASVspoof2021_LA_eval/keys/CM/trial_metadata.txt",
        "--sort-key name --sort-key duration --label-key is_fake data.audio_key=waveform",
        "--max-tokens 5 --monkey 1 --keys a --token-type bpe --pad-token <pad> --compat 2",
        "--pad-token-id 0 --token_id 7 --key-id 3 --config a1b2c3d4e5f6g7",
        "--low_pass 4000 high_pass=20 --use-auth-token true --key --verbose false pw123",
        "https://example.org/a/b --voice sk-SK-ViktoriaNeural-0001",
    ],
)
def test_what_is_plainly_no_secret_is_kept(redactor, command):
    assert redactor.words(command.split()) == tuple(command.split())
    assert redactor.text(command) == command


@pytest.mark.parametrize(
    "value",
    [
        "https://example.invalid/watch?v=abc&t=3",
        "https://example.invalid:8080/a@b",
        "The bearer of the secret: nobody knows the key: he said.",
        "sk-SK-ViktoriaNeural-0001",
        "from-the-environment",
        "codec=opus,pass=2,key=Am",
    ],
)
def test_ordinary_values_of_a_protocol_stay_distinct(redactor, value):
    assert redact_secrets(value) == value


def test_only_the_secret_parameters_of_a_protocols_url_are_hidden():
    url = "https://me:pw@example.invalid/a?v=1&token=abc&X-Amz-Signature=d"
    assert redact_secrets(url) == "https://{secret}@example.invalid/a?v=1&{secret}&{secret}"


@pytest.mark.parametrize("part", ["a", "key ", "key=", "/a b", "../", "://", "eyJ-", "A1", "/a("])
def test_a_long_argument_is_redacted_quickly(redactor, part):
    start = time.process_time()
    redactor.words([part * 5000])
    assert time.process_time() - start < 5


def test_nothing_private_reaches_a_record(cli, tmp_path, monkeypatch):
    manilock.pin("lab", write(tmp_path / "lab", labelled()))
    monkeypatch.setenv("VOICES_KEY", "LEAK1abcdefgh")
    private = ["LEAK1abcdefgh", "A_KEY=LEAK2", "../../home/LEAK3/m.pt", "/no such/LEAK4/m.pt"]
    cli("run", "--setting", "comet_key=LEAK5", "--", "true", "{data:lab}", *private)
    cli("claim", "lab", "--system", "S", "--value", "1", "--source", " and ".join(private))
    assert not [file for file in Path("runs").iterdir() if "LEAK" in file.read_text()]


ORDINARY = ["vowel /a/ long", "/a/", "/i/ or /u/", "take 1 /b/c", "dogs'/a/c", "TTS /VC/ both"]
ORDINARY += ["AC/DC", "a / b", "/database", "../a/b", "x+/y/z", "50%/a/b", "s3://b/a/c?v=1"]


@pytest.mark.parametrize("text", ORDINARY)
def test_reports_keep_ordinary_values(project, text):
    assert PathShortener(["/data"])(text) == text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("/home/Alice Smith/my data/c.wav", "…/c.wav"),
        ("model=/scratch/alice/m", "model=…/m"),
        ("/cluster7/alice/corpus/c1", "…/c1"),
        ("see ../../home/alice/c.wav, too", "see …/c.wav, too"),
        ("/home/alice", "…/~"),
        ("https://me:pw@example.invalid/a", "https://{secret}@example.invalid/a"),
    ],
)
def test_reports_name_no_local_folder(project, text, shown):
    assert PathShortener(())(text) == shown


def test_a_page_keeps_an_id_that_looks_like_a_path(project, tmp_path):
    a = write(tmp_path / "a", {"c.wav": clip("c")})
    b = write(tmp_path / "b", {"c.wav": clip("c"), "take 1 /b/d.wav": clip("d")})
    manilock.diff(str(a), str(b), html="page.html")
    page = Path("page.html").read_text()
    assert "take 1 /b/d" in page
    assert str(tmp_path) not in page


def test_a_password_joined_to_the_mysql_option_stays_out_of_records(redactor):
    assert redactor.words(["mysql", "-u", "me", "-pmadeup"])[-1] == "-p{secret}"
    assert redactor.words(["python", "-pmodel"])[-1] == "-pmodel"
