"""Token, config and labels files, as people's editors and shells save them."""

import pytest
from support import Client, StartError
from support.cli import Cli
from support.service import quick_job

FULL, READER = "full-c2VjcmV0", "reader-c2VjcmV0"
SAVED_AS = {
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "no mark": lambda text: text.encode("utf-16-le"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "joined": lambda text: b"".join(f"{line}\n".encode("utf-8-sig") for line in text.split("\n")),
    "pasted": lambda text: text.replace("\n", "\u00a0\n\u200b").encode(),
    "latin-1 comment": lambda text: ("# größe\n" + text).encode("latin-1"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_config_and_tokens_mean_the_same_in_every_form(make_daemon, tmp_path, form):
    tokens, config = tmp_path / "tokens", tmp_path / "config"
    tokens.write_bytes(SAVED_AS[form](f"{READER} read\n\n# lab\n{FULL}\n"))
    config.write_bytes(
        SAVED_AS[form](f"# lab\nHUB = True\nWorker_CPUs = All\ntoken_file = {tokens}\n")
    )
    daemon = make_daemon(args=["--config", str(config)], token=FULL)
    assert daemon.get("/v1/daemon")["hub"]
    assert Client(daemon.url, READER).get("/v1/daemon")["read_only"]
    for stub in (None, "r", "\xff\xfer", "\xfe\xff", "\xef\xbb\xbf", "\xc2\xa0", "\xe2\x80\x8b"):
        Client(daemon.url, stub).request("GET", "/v1/daemon").expect(401)
    Cli(daemon.url, tmp_path)(
        "tuning", "import", "-", "--token-file", tokens, stdin=b'{"tuning":{}}'
    )


@pytest.mark.parametrize("hosts", ['"a.example", "b.example"', '"a.example, b.example"'])
def test_a_list_may_be_quoted_by_item_or_whole(make_daemon, hosts):
    daemon = make_daemon(opencl=False, config={"allowed_hosts": hosts})
    for host in ("a.example", "b.example"):
        daemon.request("GET", "/v1/daemon", headers={"Host": host}).expect(200)


@pytest.mark.parametrize(
    ("content", "words"),
    [(FULL.encode("utf-32"), "NUL"), (b"abc\0def\n", "NUL"), (b"abc\nread\n", "line 2")],
)
def test_a_token_is_never_a_part_of_what_was_meant(make_daemon, tmp_path, content, words):
    (tmp_path / "tokens").write_bytes(content)
    with pytest.raises(StartError, match=words):
        make_daemon(config={"token_file": tmp_path / "tokens"})


ANIMALS = ["owl", "ant", "cat", "dog"]


@pytest.mark.parametrize(
    ("content", "names", "assumption"),
    [
        (b"owl\nant\n\ncat\ndog\n", ANIMALS, None),
        (b"owl\r\r\nant\r\r\ncat\r\r\ndog\r\r\n", ANIMALS, None),
        (b"# my classes\n\nowl\nant\ncat\ndog\n", ANIMALS, None),
        (b"owl\nant\ncat\ndog\nbackground\n", ANIMALS, None),
        (b"__background__\nowl\nant\ncat\ndog\n", ANIMALS, None),
        (b'"0","owl"\n"1","ant"\n"2","cat"\n"3","dog"\n', ANIMALS, None),
        (b"0;owl;\n1;ant;\n2;cat;\n3;dog;\n", ANIMALS, None),
        (b"1,owl\n2,ant\n\n3,cat\n4,dog\n", ANIMALS, None),
        ("owl\nant\ncat\ndog".encode("utf-16") + b"\n", ANIMALS, None),
        (b"id,name\n0,owl\n1,ant\n2,cat\n3,dog\n", ANIMALS, '"id,name"'),
        (b"Animals\nid;name\n4;dog\n3;cat\n2;ant\n1;owl\n", ANIMALS, '"Animals"'),
        (b"0 owl\n1 ant\n2 cat\n3 dog\nbackground\n", ANIMALS, '"background"'),
        (b"name\nowl\nant\ncat\ndog\n", ANIMALS, '"name"'),
        (b"owl\n\ncat\ndog\n", ["owl", None, "cat", "dog"], "line 2"),
        (b"owl\nant\ncat\n", ["background", "owl", "ant", "cat"], "class 0"),
        (b"background\nowl\nant\n", ["background", "owl", "ant", None], "class 3"),
        (b"owl\nant\ncat\nbackground\n", ["owl", "ant", "cat", "background"], "last class"),
        (b"owl\nk\xe4fer\ncat\ndog\n", ["owl", "k?fer", "cat", "dog"], "UTF-8 in line 2"),
        (b"1 ant\n1000000 owl\n", [None, "ant", None, None], "1000001 labels"),
        (b"owl\nant\n", ["owl", "ant", None, None], "2 labels"),
        *(
            ("\n".join(names).encode(), names, None)
            for names in (
                ["20 km/h", "30 km/h", "50 km/h", "60 km/h"],
                ["stop", "20 km/h", "30 mph", "50 km/h"],
                ["1 star", "2 stars", "3 stars", "4 stars"],
            )
        ),
    ],
)
def test_labels_are_right_or_say_what_was_assumed(daemon, content, names, assumption):
    daemon.upload("labels.txt", content)
    request = quick_job(labels="labels.txt", tensors={"input": {"values": [4, 3, 2, 1]}})
    result = daemon.run(request)["result"]
    assert [entry["label"] for entry in result["top"]] == names
    said = [warning["detail"] for warning in result["warnings"] if "labels" in warning["code"]]
    assert [assumption in detail for detail in said] == ([True] if assumption else [])
