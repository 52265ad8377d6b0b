import pytest

from crawler.errors import InputError
from crawler.inputs.table import InputTable


@pytest.fixture
def read(tmp_path):
    def read(content, url_column=""):
        (tmp_path / "records.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        records = InputTable.open(str(tmp_path / "records.csv"), ["email"], url_column)
        return records.url_column, list(records)

    return read


@pytest.mark.parametrize(
    "content",
    [
        "Name,Website,email\nCafé,a.test,\n",
        "\ufeffName;Website;E-Mail\r\nCafé;a.test\r\n;;\r\n",
        "Name\tWebsite\tEmail\nCafé\t a.test \t\n".encode("utf-16"),
        'Suppliers,,,,\n,,,,\n,Name,Website,email,\n,"Café",a.test,,\n,Name,Website,email,\n'.encode("cp1252"),
    ],
)
def test_a_table_as_people_save_it(read, content):
    assert read(content) == ("Website", [{"Name": "Café", "Website": "a.test", "email": ""}])


def test_the_url_column_can_be_named(read):
    assert read("url,Shop front\nhttp://a.test/,http://b.test/\n", "shop_front")[0] == "Shop front"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "row of headings"),
        ("Acme,http://a.test/\nBeta,http://b.test/\n", "row of headings"),
        ("name,town\nAcme,Leeds\n", "url_column"),
        ("url,email,E-mail\na.test,,\n", "two columns are headed 'email'"),
        ("url,name\na.test,Acme\nb.test,Beta, Inc\n", "line 3 has more cells"),
    ],
)
def test_a_mistake_is_named(read, content, words):
    with pytest.raises(InputError, match=words):
        read(content)
