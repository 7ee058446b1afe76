import pytest

from sparseshield import InputError
from sparseshield.posts import ReadLog
from sparseshield.posts.read.archives import read_follows


def follows_in(folder, content, log=None):
    (path := folder / "follows.txt").write_bytes(content if isinstance(content, bytes) else content.encode())
    rows = (row for batch in read_follows(path, log or ReadLog()) for row in batch.follows.iter_rows(named=True))
    return sorted(f"{row['target']} {'' if row['stands'] else 'un'}{row['kind']}s {row['source']}" for row in rows)


@pytest.mark.parametrize(
    "content",
    [
        "follower,followed\nann,Zoë\nZoë,ann\n",
        "Our follows\r\n\r\nFollower ID;Following ID\r\nann;Zoë\r\nZoë;ann\r\n".encode("cp1252"),
        "account_id\ttarget_account_id\nann\tZoë\nZoë\tann\n".encode("utf-16"),
        '[{"follower": "ann", "followed": "Zoë"}, {"follower": "Zoë", "followed": "ann"}]',
        "follower,followed,relationship\nann,Zoë,Mutual\n",
        "Source,Target,Type\nann,Zoë,Undirected\n",
        "follower,followed,unfollowed_at\nann,Zoë,\nZoë,ann,NULL\ncy,ann,2026-03-02\n",
    ],
)
def test_a_list_as_people_save_it(tmp_path, content):
    assert follows_in(tmp_path, content) == ["Zoë follows ann", "ann follows Zoë"]


def test_kinds(tmp_path):
    content = "user,source,kind\nann,bob,Follow\nann,cy,unfollow\nbob,cy,block\n"
    assert follows_in(tmp_path, content) == ["ann follows bob", "ann unfollows cy", "bob blocks cy"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("follower,followed,type\nann,bob,follow\nann,cy,pending\n", "line 3.*'pending'.*no kind of follow"),
        ("follower,followed,type\nann,bob,follow\nann,cy,\n", "line 3.*no kind of follow"),
        ("ann,bob\nann,cy\n", "who follows whom"),
    ],
)
def test_what_is_unclear_is_refused(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        follows_in(tmp_path, content)


def test_it_says_what_was_understood(tmp_path, caplog):
    follows_in(tmp_path, "user,follows,since,end_date\nann,bob,2026-03-02,2026-04-02\n", log := ReadLog())
    assert "follower = 'user', followed = 'follows', time = 'since'" in log.summary()
    assert "'end_date'" in caplog.text
