import math

import pytest

from manilock.errors import InputError
from manilock.tables.score_file import read_scores


@pytest.mark.parametrize(
    "text",
    [
        "a 0.5\nb -1.25\n",
        "a 5e-01\r\nb -1.25E+00\r\n\r\n\r\n",
        "\ufeffa\t0.5\nb\t-1.25",
        "a - bonafide 0.5\nb A01 spoof -1.25\n",
        "a bonafide 0.5\nb spoof -1.25\n",
        "S1 a - bonafide 0.5\nS1 b A01 spoof -1.25\n",
        "a 0.5 bonafide\nb -1.25 spoof\n",
        "a A00 0.5\nb A01 -1.25\n",
        "filename\tcm-score\na\t0.5\nb\t-1.25\n",
        "score,label,file\n0.5,real,a\n-1.25,fake,b\n",
        ",utt_id,duration,score\n0,a,3.1,0.5\n1,b,2.2,-1.25\n",
        "Scores of run 3\n\nfile,aasist\na,0.5\nb,-1.25\n",
        "a;0,5\nb;-1,25\n",
        "a 1 tensor(0.5000)\nb 0 tensor([-1.2500])\n",
        "a,[0.5],1\nb,np.float32(-1.25),0\n",
        "a\ttensor(0.5, device='cuda:0')\nb\ttensor(-1.25, device='cuda:0')\n",
        "0,a,0.5\n1,b,-1.25\n",
        ",0,1\n0,a,0.5\n1,b,-1.25\n",
        ",0\na,0.5\nb,-1.25\n",
        "id,sample,pred,prob\n0,a,1,0.5\n1,b,0,-1.25\n",
        "file,elapsed_ms,llr\na,3.5,0.5\nb,4.5,-1.25\n",
        'file\ttext\tscore\na\t"Go on.\t0.5\nb\tStop."\t-1.25\n',
        "a 0,5\nb -1,25\n",
        'a,"0,5"\nb,"-1,25"\n',
        "a,0.5,,\nb,\u22121.25,,\n",
    ],
)
def test_layouts_give_the_same_scores(text):
    table = read_scores(text.encode(), "s.txt")
    assert (table.rows.names, list(table.scores)) == (["a", "b"], [0.5, -1.25])


def test_names_may_hold_spaces_and_backslashes():
    table = read_scores(b"C:\\My Data\\a.wav 1\n/my data/take 2.wav 2\n/my data/c.wav\n", "s.txt")
    assert table.rows.names == ["C:/My Data/a.wav", "/my data/take 2.wav", "/my data/c.wav"]
    assert list(table.scores[:2]) == [1, 2] and math.isnan(table.scores[2])


@pytest.mark.parametrize(
    "text",
    [
        "a 1\nb nan\n",
        "a 1\nb\n",
        "a,1\nb,\n",
        "a 1\nb ERROR\n",
        "a - bonafide 1\nb A01 spoof\n",
        "file,score,status\na,1,ok\nb,0,failed\n",
    ],
)
def test_a_failure_is_a_row_with_no_score(text):
    table = read_scores(text.encode(), "s.txt")
    assert table.rows.names == ["a", "b"]
    assert table.scores[0] == 1 and math.isnan(table.scores[1])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a 0.1 0.9\nb 0.8 0.2\n", "line 1: cannot tell which column"),
        ("file,p_real,p_fake\na,0.1,0.9\n", "cannot tell which of file, p_real, p_fake"),
        ("a 1 0.5%\nb 0 0.2%\n", "line 1: '0.5%' is not a score.*--columns"),
        ('a,1,"[0.1, 0.9]"\nb,0,"[0.8, 0.2]"\n', "is not a score.*--columns"),
        ("a 1\nb 0\n", "a label and no score.*--columns"),
        ("a 3.5 nan\nb 2.5 nan\n", "--columns"),
        ("a 1.0 nan\nb 0.0 nan\n", "a label and no score"),
        ("file,pred\na,1\nb,0\n", "a label and no score"),
        ("file,duration\na,1.5\nb,2.5\n", "--columns"),
        ("file,score,logit\na,1,0.3\nb,0,0.1\n", "--columns"),
        ("file,logit,aasist\na,0.2,0.3\nb,0.4,0.1\n", "--columns"),
        (",score\n0,0.5\n1,0.2\n", "names the clips.*--columns"),
        ("a,0,53\nb,1,27\n", "--columns"),
        ('file,note,score\na,"x,0.1\nb,y",0.2\n', "lines 2 to 3: these are either"),
        ("a;0.5\nb;1,234\n", "line 2: '1,234' is not a score"),
        ("a 19_227\n", "is not a score"),
        ("a bonafide\nb spoof\n", "a label and no score"),
        ("a\nb\n", "one column"),
        ("file,score\n", "no scores follow"),
        ("thing,value\na,1\n", "neither a clip with its score nor a known header"),
    ],
)
def test_doubtful_files_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        read_scores(text.encode(), "s.txt")


def test_a_column_is_chosen_by_header_or_number():
    assert read_scores(b"file,p_real,p_fake\na,0.1,0.9\n", "s", "p_fake").scores.tolist() == [0.9]
    assert read_scores(b"a 0.1 0.9\n", "s", "2").scores.tolist() == [0.1]
    with pytest.raises(InputError, match="no column '4'"):
        read_scores(b"a 0.1 0.9\n", "s", "4")


@pytest.mark.parametrize(
    "header", ["", "score,label,file\n", "take,l_0,l_1\n", "0,1,2\n", "file,0,1\n"]
)
def test_named_columns_replace_any_header(header):
    text = f"{header}a,0.1,0.9\nb,0.8,0.2\n".encode()
    table = read_scores(text, "s", columns=["name", "-", "score"])
    assert (table.rows.names, list(table.scores)) == (["a", "b"], [0.9, 0.2])


def test_decisions_are_scores_if_the_user_says_so():
    assert read_scores(b"file,score\na,1\nb,0\n", "s").scores.tolist() == [1, 0]
    assert read_scores(b"a 1\nb 0\n", "s", columns=["name", "score"]).scores.tolist() == [1, 0]
