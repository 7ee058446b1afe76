import io

import polars as pl
import pytest
from post_events import edges, texts

from sparseshield import InputError
from sparseshield.posts import is_archive, read_archive
from sparseshield.tables import blocks

FORUM = "id,author,text,time,parent_id\n01,007,hello,2024-01-31 10:00,\n2,bob,hi there,2024-01-31 11:00,01\n"


def as_frame():
    return pl.read_csv(FORUM.encode(), infer_schema=False)


def as_parquet():
    as_frame().write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        FORUM,
        "\ufeffExport of posts\r\n\r\n" + FORUM.replace(",", ";").replace("author", "User Name").replace("\n", "\r\n"),
        FORUM.replace(",", "\t").replace("id\t", "Post_ID\t").replace("2024-01-31", "31/01/2024"),
        as_frame().write_ndjson(),
        as_frame().rename({"author": "author_id"}).write_ndjson(),
        as_frame().write_json(),
        as_parquet(),
    ],
    ids=["csv", "spreadsheet", "tsv", "json lines", "json like a tweet", "json array", "parquet"],
)
def test_a_forum(read, tmp_path, content):
    archive, _ = read(content, "posts")
    assert texts(archive) == {"01": "hello", "2": "hi there"}
    assert archive.interactions.select("source", "target", "passes_on", "time").rows() == [
        ("007", "bob", True, 1_706_698_800 * 10**6)
    ]
    assert is_archive(tmp_path / "posts")


def test_where_there_are_reposts_a_reply_passes_nothing_on(read):
    table = (
        "tweet_id,user_id,text,source,retweet_id,in_reply_to_status_id\n1,a,x,web,,\n2,b,RT x,web,1.0,\n3,c,y,web,,1\n"
    )
    archive, _ = read(table)
    assert list(texts(archive)) == ["1", "3"]
    assert archive.interactions.select("target", "kind", "passes_on").rows() == [
        ("b", "repost", True),
        ("c", "reply", False),
    ]


def test_columns_can_be_given(read):
    table = "wer,was,text\nann,hello,other\n"
    assert read(table, columns={"author": "wer", "text": "was"})[0].posts["text"].to_list() == ["hello"]
    for columns, message in ({}, "'wer', 'was'"), ({"author": "who"}, "'who'"), ({"writer": "wer"}, "not a role"):
        with pytest.raises(InputError, match=message):
            read(table, columns=columns)


def test_rows_without_ids_authors_or_life(read):
    archive, log = read("author,text,deleted\nann,a,false\nann,a,false\n,b,\n[deleted],c,\nbob,d,TRUE\n")
    assert archive.posts["text"].to_list() == ["a"]
    assert log.files[0].skipped == [(4, "no author")]


def test_reddit_as_a_table(read):
    archive, _ = read("id,author,body,parent_id,link_id\na,ann,x,t3_s,t3_s\nb,bob,[removed],t1_a,t3_s\n")
    assert (edges(archive), texts(archive)) == ([("ann", "bob", "reply")], {"t1_a": "x", "t1_b": None})


def test_interactions(read):
    archive, log = read(
        "Source,Target,Type,Time\na,b,Retweet,100\na,b,RT,100\na,b,like,200\na,c,poke,300\na,d,follow,400\n"
    )
    assert edges(archive) == [("a", "b", "repost"), ("a", "b", "like")]
    assert log.ignored.total() == 1
    assert len(edges(read("source,target,kind\na,b,like\na,b,like\n")[0])) == 2


def test_actions_find_their_posts_in_another_table(read, tmp_path):
    read(FORUM, "posts.csv")
    read("user_id,post_id,action\ncy,2,like\n", "likes.csv")
    assert ("bob", "cy", "like") in edges(read_archive(tmp_path))


@pytest.mark.parametrize(
    "content",
    [
        "source,target,probability,count,time\na,b,0.1,2,5\n",
        "Source,Target,Type,Weight\na,b,Directed,1\n",
        "user,follower\na,b\n",
        "user1 user2\nuser2 user3\n",
        '{"source": "a", "target": "b"}\n',
    ],
)
def test_an_edge_list_is_no_archive(content, tmp_path):
    (path := tmp_path / "edges").write_text(content)
    assert not is_archive(path)


def test_ids_that_are_all_floats_still_join(read):
    assert edges(read("id,author,parent\n1.0,ann,\n2.0,bob,1.0\n")[0]) == [("ann", "bob", "reply")]


@pytest.mark.parametrize("compact", [False, True])
def test_two_posts_with_one_id_are_refused(read, compact):
    with pytest.raises(InputError, match="'007' and 'bob' have the same id"):
        read(FORUM.replace("\n2,", "\n01,"), compact=compact)


def test_a_renamed_author_is_no_second_post(read):
    assert read(FORUM + "2,robert,hi there,2024-01-31 11:00,01\n")[0].posts.height == 2


def test_a_date_and_a_time_of_day_are_joined(read):
    apart = FORUM.replace(",time,", ",Date,Time,").replace("-31 ", "-31,")
    assert read(apart)[0].posts.equals(read(FORUM)[0].posts)


@pytest.mark.parametrize(
    ("content", "edge"),
    [
        ("id,user_id,username,text,in_reply_to_screen_name\n1,10,ann,a,\n2,20,bob,b,ann\n", ("ann", "bob", "reply")),
        ("id,username,text,reply_to_user_id,in_reply_to_screen_name\n2,bob,b,10,ann\n", ("ann", "bob", "reply")),
        ("id,user_id,text,retweet_id,retweet_screen_name\n1,10,a,,\n2,20,b,1,ann\n", ("10", "20", "repost")),
        ("user_id,post_id,action,author_id\n20,1,like,10\n", ("10", "20", "like")),
    ],
)
def test_both_ends_of_an_edge_are_named_alike(read, content, edge):
    assert edges(read(content)[0]) == [edge]


def test_names_are_never_matched_with_ids(read):
    content = "id,username,text,in_reply_to_user_id\n2,bob,b,ann\n"
    with pytest.raises(InputError, match="do not name users in the same way"):
        read(content)
    assert edges(read(content, columns={"reply_to_user": "in_reply_to_user_id"})[0]) == [("ann", "bob", "reply")]


def test_a_retweet_gives_an_original_that_the_table_lacks(read):
    rows = "id,user_id,text,retweet_id,retweet_user_id\n2,20,RT @ann: hel…,1,10\n"
    assert read(rows)[0].posts.select("id", "author", "text").rows() == [("1", "10", "hel…")]
    assert texts(read(rows + "1,10,hello there,,\n")[0]) == {"1": "hello there"}
    assert texts(read(rows, text=False)[0]) == {"1": None}


def test_private_rows_are_left_out(read):
    archive, log = read("id,account_id,content,visibility\n1,ann,a,Direct\n2,bob,b,public\n3,cy,c,\n")
    assert (texts(archive), log.ignored["private and direct posts"]) == ({"2": "b", "3": "c"}, 1)


def test_only_a_retweet_has_no_words_of_its_own(read):
    rows = "\n2,bob,some words,1,ann\n"
    assert texts(read("id,author,text,retweet_of,retweeted_user" + rows)[0]) == {"1": "some words"}
    assert texts(read("id,author,text,repost_of,repost_of_user" + rows)[0]) == {}


LONG = "word " * 30 + "end"
RETWEETS = [
    ("4", "40", "dee", f"RT @Ann: {LONG[:125]}…"),
    ("3", "30", "cy", "RT @eve: hi"),
    ("2", "20", "bob", "RT @eve: hi"),
]


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.parametrize("block_size", [60, 1 << 20])
def test_rt_marks_a_repost_and_finds_its_original(read, monkeypatch, block_size, as_json):
    monkeypatch.setattr(blocks, "BLOCK_CHARACTERS", block_size)
    frame = pl.DataFrame([*RETWEETS, ("1", "10", "ann", LONG)], ["id", "user_id", "screen_name", "text"], orient="row")
    archive, _ = read(frame.write_ndjson() if as_json else frame.write_csv())
    assert sorted(archive.posts.select("author", "text").rows()) == [("10", LONG), ("@eve", "hi")]
    assert sorted(edges(archive)) == [("10", "40", "repost"), ("@eve", "20", "repost"), ("@eve", "30", "repost")]
    assert set(archive.interactions["post"]) == set(archive.posts["id"])


def test_a_column_outranks_rt(read):
    archive, log = read("id,author,text,is_retweet\n1,bob,RT @ann: hi,FALSE\n2,cy,hello,TRUE\n")
    assert (texts(archive), edges(archive), log.ignored.total()) == ({"1": "RT @ann: hi", "2": "hello"}, [], 1)


KINDS = """id,author,text,kind,parent_id
1,ann,a,post,
2,bob,a,Retweet,1
3,cy,b,quote,1
4,di,c,like,1
5,ed,d,dm,1
6,flo,e,draft,
"""


@pytest.mark.parametrize("as_json", [False, True])
def test_the_kind_of_a_row_with_text(read, as_json):
    content = pl.read_csv(KINDS.encode()).write_ndjson() if as_json else KINDS
    archive, log = read(content)
    assert (texts(archive), log.ignored.total()) == ({"1": "a", "3": "b"}, 2)
    assert edges(archive) == [("ann", "bob", "repost"), ("ann", "cy", "quote"), ("ann", "di", "like")]
    assert read(content, columns={"kind": ""})[0].posts.height == 6


def test_an_unknown_kind_is_no_repost(read):
    archive, log = read("source,target,post,kind\nann,bob,1,view\n")
    assert (edges(archive), log.ignored.total()) == ([], 1)
    assert len(edges(read("source,target,kind,deleted\na,b,like,0\na,c,like,1\n")[0])) == 1


def test_an_unknown_visibility_is_not_public(read):
    posts = [{"id": seen, "author": "ann", "text": "a", "visibility": seen} for seen in ("Unlisted", "mutuals", "")]
    assert set(read(posts)[0].posts["id"]) & {"Unlisted", "mutuals"} == {"Unlisted"}


@pytest.mark.parametrize("cell", ['"{""name"": ""ann""}"', "\"['a', 'b']\""])
def test_an_object_or_a_list_is_no_id(read, cell):
    with pytest.raises(InputError, match=r"line 3: .* an object or a list"):
        read(f"id,author,text\n1,[deleted],a\n2,{cell},b\n")


@pytest.mark.parametrize("nested", [{"id": {"$oid": "2"}}, {"reply_to": ["1"]}, {"author": {"name": "bob"}}])
def test_nor_in_a_plain_event(read, nested):
    post = {"id": "1", "author": {"id": "ann"}, "text": "a"}
    archive, log = read([post, post | {"id": "2"} | nested])
    assert (texts(archive), log.skipped_count) == ({"1": "a"}, 1)
    assert "is a list, or an object without an id" in log.files[0].skipped[0][1]


@pytest.mark.parametrize("as_json", [False, True])
def test_what_was_understood_is_said(read, caplog, as_json):
    table = "id,User,body,postedOn,answers_parent,reply_count\n1,ann,a,2024-01-31,7,3\n"
    _, log = read(pl.read_csv(table.encode()).write_ndjson() if as_json else table)
    assert as_json or "Columns: id, author = 'User', text = 'body'." in log.summary()
    assert "marks of a repost: 'postedOn', 'answers_parent';" in caplog.text


@pytest.mark.parametrize(
    ("content", "posts", "links"),
    [
        (
            "user_id,status_id,text,reply_to_status_id,reply_to_user_id,is_retweet,mentions_user_id\n"
            "x2,x9,a &amp; b,x8,x1,FALSE,x1 x3\n",
            {"9": "a & b"},
            [("1", "2", "reply"), ("3", "2", "mention")],
        ),
        (
            "id,user_id,text,to_userid,to_tweetid,quoted_id,quoted_user_id,media_alt_texts\n"
            "9,2,no « ann: vile words — https://example.org/8 »,,,8,1,a cat\n",
            {"9": "no\na cat"},
            [("1", "2", "quote")],
        ),
        (
            "uri,user_did,text,original_text,to_post_uri,card_title,repost_by_user_did\np,ann,hi…,hi,,a card,bob\n",
            {"p": "hi\na card"},
            [("ann", "bob", "repost")],
        ),
        (
            "id,author,author_id,body,language_guess,is_retweet,retweeted_user,is_reply\n"
            "2,bob,20,RT @ann: hi,en,yes,ann,no\n1,ann,10,hi,en,no,,no\n",
            {"1": "hi"},
            [("ann", "bob", "repost")],
        ),
        (
            "id,author,author_id,body,replied_to_post,replied_to_user\np,bob,did:b,no,https://example.org/1,ann\n",
            {"p": "no"},
            [("ann", "bob", "reply")],
        ),
        (
            "Vertex 1,Vertex 2,Visibility,Relationship,Tweet,Imported ID,In-Reply-To Tweet ID\n"
            "ann,ann,Hide,Tweet,hi,'1,\nbob,cy,,Mentions,no,'2,'1\nbob,ann,,Replies to,no,'2,'1\n"
            "di,ann,,Retweet,hi,'3,\ndi,cy,,MentionsInRetweet,hi,'3,\ned,ann,Skip,Mentions,x,'4,\n",
            {"1": "hi", "2": "no"},
            [("ann", "bob", "reply"), ("cy", "bob", "mention"), ("ann", "di", "repost")],
        ),
    ],
    ids=["rtweet", "minet", "minet on Bluesky", "4CAT", "4CAT on Bluesky", "NodeXL"],
)
def test_what_exporters_add(read, content, posts, links):
    archive, _ = read(content)
    assert (texts(archive), edges(archive)) == (posts, links)
    assert not archive.interactions.filter(kind="reply")["passes_on"].any()


@pytest.mark.parametrize(
    ("column", "public", "private"),
    [("privacy", "Public", "friends"), ("is_private", False, True), ("whisper", 0, 1), ("type", "regular", "whisper")],
)
@pytest.mark.parametrize("write", [pl.DataFrame.write_csv, pl.DataFrame.write_ndjson])
def test_private_rows_are_left_out_however_they_are_marked(tmp_path, column, public, private, write):
    rows = {"id": [1, 2], "author": ["ann", "bob"], "text": ["hello", "a secret"], column: [public, private]}
    write(pl.DataFrame(rows), path := tmp_path / "posts.txt")
    assert read_archive(path).posts["text"].to_list() == ["hello"]
