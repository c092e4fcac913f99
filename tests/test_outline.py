"""Headers as tokens and statements, the lines in which two differ, and mechanical faults in them."""

from itertools import islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conformance.changes.edits import Edit
from conformance.faults.mutations import draw_mutations, mutations_of
from conformance.reach.atlas import shipped_atlas
from conformance.reach.outline import Kind, Outline, outline_of
from conformance.reach.tokens import tokenise
from conformance.toolchain.headers import find_cutlass

INCLUDE = find_cutlass(None).include
PIECES = [
    "int",
    "x",
    "1'000",
    "0x1p-3",
    '"// {"',
    "'{'",
    "'\\''",
    'R"a()" /*)a"',
    "+=",
    ">>",
    "(",
    ")",
    "{",
    "}",
    ";",
]
GAPS = [" ", "\n", "\t ", " // it's a { comment\n", ' /* "\n} */ ', " // goes \\\n on\n", "\r\n"]


def _words(text):
    return [token.text for token in tokenise(text)]


@settings(max_examples=200)
@given(st.lists(st.tuples(st.sampled_from(PIECES), st.sampled_from(GAPS))))
def test_comments_and_spacing_leave_no_token(pairs):
    text = "".join(piece + gap for piece, gap in pairs)
    tokens = tokenise(text)
    assert [token.text for token in tokens] == [piece for piece, _ in pairs]
    assert all(text.startswith(each.text, each.offset) for each in tokens)
    assert [each.line for each in tokens] == [text.count("\n", 0, each.offset) + 1 for each in tokens]


@settings(max_examples=200)
@given(
    st.lists(
        st.sampled_from([*PIECES, "if", "else", "struct", "[", "]", "\n#if A\n", "\n#else\n", "\n#endif\n"])
    )
)
def test_any_text_has_an_outline_that_loses_no_word(pieces):
    outline = Outline(" ".join(pieces))
    kept = [word for statement in outline.statements for word in statement.words if word != "}"]
    assert sorted(kept) == sorted(token.text for token in outline.tokens if token.text != "}")


def test_the_kinds_and_the_nesting():
    outline = Outline(
        """namespace n {
        template <class T, class U = Int<1>{}> struct A : B<T> {
          A() : x{1}, y(2) { run(); }
          int table[2] = {1, 2};
          auto f() const -> Pair<int, int> {
        #if OLD
            if (a) {
        #else
            if (b) {
        #endif
              each(t, [&](auto i) { use(i); });
            } else
              last();
          }
        };
        }"""
    )
    kinds = {line: [each.kind for each in outline.at(line)] for line in (1, 2, 3, 4, 5, 13)}
    assert kinds == {
        1: [Kind.NAMESPACE],
        2: [Kind.CLASS],
        3: [Kind.FUNCTION, Kind.PLAIN],
        4: [Kind.PLAIN],
        5: [Kind.FUNCTION],
        13: [Kind.PLAIN],
    }
    use = next(each for each in outline.statements if each.words[0] == "use")
    assert [scope.tokens[0].line for scope in use.scopes()] == [11, 9, 5, 2, 1]
    assert outline.at(5)[0].all_lines == range(5, 15)


def test_a_statement_keeps_its_key_when_lines_move():
    before, after = (Outline(f"{gap}void f() {{ a(); {gap} b(); a(); }}") for gap in ("", "// new\n\n"))
    keys = [each.key for each in before.statements]
    assert keys == [each.key for each in after.statements]
    assert len(set(keys)) == 4


@pytest.mark.parametrize(
    ("old", "new", "lines"),
    [
        ("a(1);\nb();", "// why\na( 1 );  /* so */\r\n\nb();", []),
        ("f(a,\nb);", "f(a, b);", []),
        ("#define  A 1 // one", "# define A   1", []),
        ("\ufeffa();", "a();", []),
        ("#define F(x) x", "#define F (x) x", [([1], [1])]),
        ("#define A 1 \\\n + 2", "#define A 1 \\\n + 3", [([1], [1])]),
        ("a - -b;", "a --b;", [([1], [1])]),
        ('s = "a  b";', 's = "a b";', [([1], [1])]),
        ('s = "// a";', 's = "// b";', [([1], [1])]),
        ("a();\nb();\nc();", "a();\n// b();\nc();", [([2], [])]),
        ("a(); // so\nb();", "a(); // so \\\nb();", [([2], [])]),
        ("a();\nc();", "a();\n\nb();\nc();", [([], [3])]),
        ("a();", "a();\nb();", [([], [2])]),
        (None, "a();", [([], [1])]),
        ("a();", None, [([1], [])]),
    ],
)
def test_only_code_counts_as_a_change(tmp_path, old, new, lines):
    for tree, text in (("old", old), ("new", new)):
        (tmp_path / tree).mkdir()
        if text is not None:
            (tmp_path / tree / "a.h").write_text(text, encoding="utf-8")
    hunks = Edit.between(tmp_path / "old", tmp_path / "new").hunks
    assert [tuple([line.number for line in side] for side in (h.old, h.new)) for h in hunks] == lines


@pytest.mark.parametrize(
    ("statement", "mutants"),
    [
        ("wait(k);", [";"]),
        ("x += a * b;", ["x -= a * b;", "x += a + b;", ";"]),
        ("int n = a / b;", ["int n = a % b;"]),
        ("Element * p = cast<Element *>(q);", []),
        ("Array<int, 4> const & r = s;", []),
        ("return a < b;", ["return a <= b;"]),
        ("auto [m, n] = shape;", []),
        ("++p;", ["--p;", ";"]),
    ],
)
def test_the_mutants_of_a_statement(statement, mutants):
    text = f"void f() {{\n{statement}\n}}"
    outline = Outline(text)
    found = mutations_of("a.h", outline, outline.at(2)[0])
    assert [(text[: m.start] + m.put + text[m.stop :]).split("\n")[1] for m in found] == mutants


def test_a_seed_gives_its_own_faults_on_executed_lines():
    atlas = shipped_atlas()

    def draw(seed):
        return list(islice(draw_mutations(INCLUDE, atlas, -1, ["conv/threadblock"], seed), 6))

    assert draw(0) == draw(0) != draw(1)
    for mutation in draw(0):
        assert "conv/threadblock" in mutation.header
        assert atlas.executing(mutation.header, outline_of(INCLUDE / mutation.header).at(mutation.line))
