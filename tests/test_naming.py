from crawler.inputs.naming import name_for


def test_a_front_page_is_named_after_its_host_however_it_is_typed():
    assert {name_for(seed) for seed in ("example.com", "https://Example.com/", "http://me:pw@example.com")} == {
        "example.com"
    }


def test_other_seeds_get_other_names_that_can_be_folders(tmp_path):
    (tmp_path / "my sites.txt").write_text("example.com")
    seeds = ["example.com/a", "example.com/b", "a.test,b.test", "a.test:81", str(tmp_path / "my sites.txt"), "../?"]
    names = [name_for(each) for each in seeds]
    assert len(set(names)) == len(seeds)
    assert not any("/" in name or " " in name or name.startswith(".") for name in names)
    assert name_for("b.test, a.test") == name_for("a.test,b.test")


def test_a_file_keeps_its_name_until_it_holds_other_sites(tmp_path):
    def name_with(text):
        (tmp_path / "sites.txt").write_text(text)
        return name_for(str(tmp_path / "sites.txt"))

    assert name_with("a.test") == name_with("# mine\na.test/page\nb.test") != name_with("c.test")
