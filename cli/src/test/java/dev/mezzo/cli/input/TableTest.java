package dev.mezzo.cli.input;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import dev.mezzo.text.Message;
import java.io.IOException;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class TableTest {
    private static final LabelledTexts CLEAN =
            new LabelledTexts(List.of("a, b", "c", "d", "e"), List.of("x", "y", "x", "y"));

    @TempDir
    Path folder;

    private final InputOptions options = new InputOptions();
    private final PairOption pairs = new PairOption();
    private final List<String> notes = new ArrayList<>();

    private LabelledTexts examples(String content) throws IOException {
        return examples(Files.writeString(folder.resolve("t.csv"), content));
    }

    private LabelledTexts examples(Path file) throws IOException {
        return table(file).labelled();
    }

    private Table table(Path file) throws IOException {
        Table table = options.examples(file, options.read(file), pairs, null, null);
        notes.add(table.toString());
        return table;
    }

    private Table table(String content) throws IOException {
        return table(Files.writeString(folder.resolve("t.csv"), content.replace('/', '\n')));
    }

    private List<String> texts(String name, String content) throws IOException {
        try (Texts texts = options.texts(Files.writeString(folder.resolve(name), content), notes::add)) {
            return texts.next();
        }
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "text,label\n\"a, b\",x\nc,y\nd,x\ne,y",
                "text;label\na, b;x\nc;y\nd;x\ne;y\n",
                "text\tlabel\na, b\tx\nc\ty\nd\tx\ne\ty\n",
                "text|label\na, b|x\nc|y\nd|x\ne|y\n",
                "sep=;\ntext;label\na, b;x\nc;y\nd;x\ne;y\n",
                "\uFEFFLabel ,Text\r\nx,\"a, b\"\r\n\r\n y\u00a0,\"c\"\r\nx,d\r\ny,e\r\n,\r\n",
                "label, text\nx, \"a, b\"\ny, c\nx, d\ny, e\n",
                "\"text\",\"label\"\r\"a, b\",\"x\"\r\"c\",\"y\"\r\"d\",\"x\"\r\"e\",\"y\"\r",
                "A report,2026\nCategory,support\n,\ntext,label\n\"a, b\",x\nc,y\nd,x\ne,y",
                "# Exported, with \"care\", today\ntext;label\na, b;x\nc;y\nd;x\ne;y\n",
                "A report;\n;\nfrage;art\na, b;x\nc;y\nd;x\ne;y\n",
                "id,sentence,category,\"notes\n(any)\"\n1,\"a, b\",x\n2,c,y,\"two\nlines\"\n3,d,x,\n4,e,y,,\n",
                ",frage,art\n0,\"a, b\",x\n1,c,y\n2,d,x\n3,e,y\n",
                "text,label\n\"a, b\",x\nc,y\ntext,label\nd,x\ne,y",
                "art,frage\nx,\"a, b\"\ny,c\nx,d\ny,e",
                "\"a, b\",x\nc,y\nd,x\ne,y\n",
                "x\ta, b\ny\tc\nx\td\ny\te\n"
            })
    void aTableIsReadAsPeopleSaveIt(String content) throws IOException {
        assertThat(examples(content)).isEqualTo(CLEAN);
    }

    @Test
    void saysWhatItRead() throws IOException {
        examples("Tickets\nid;Intent;Message\n1;x;a\n2;y;b");
        assertThat(notes)
                .singleElement()
                .asString()
                .endsWith("t.csv: 2 rows below line 2, texts from column 'Message', labels from column 'Intent'");
    }

    @Test
    void aLabelMayHaveAColumnsUsualName() throws IOException {
        assertThat(examples("a,review\nb,spam\nc,review\nd,spam").labels())
                .containsExactly("review", "spam", "review", "spam");
    }

    @Test
    void textsStayAsTheyAreAndLabelsThatLookTheSameAreOne() throws IOException {
        assertThat(examples("text,label\n cafe\u0301 ,the\u0301\n\"a \"\"b\"\"\r\nc\",th\u00e9"))
                .isEqualTo(new LabelledTexts(List.of(" cafe\u0301 ", "a \"b\"\nc"), List.of("th\u00e9", "th\u00e9")));
    }

    @ParameterizedTest
    @ValueSource(strings = {"%s\t%s", "%2$s\t%1$s", "%s,%s", "%s;%s"})
    void aStrayQuoteTakesInNoRows(String form) throws IOException {
        for (List<String> quoted : List.of(
                List.of("\"opens", "closes 5\""),
                List.of("\"opens", "never closed"),
                List.of("\"Hi\" she said", "b"))) {
            List<String> texts = IntStream.range(0, 22)
                    .mapToObj(i -> i == 1 ? quoted.getFirst() : i == 20 ? quoted.getLast() : "text " + i)
                    .toList();
            String rows = IntStream.range(0, 22)
                    .mapToObj(i -> form.formatted(texts.get(i), "label" + i % 3))
                    .collect(Collectors.joining("\n"));

            assertThat(examples(form.formatted("text", "label") + "\n" + rows).texts())
                    .isEqualTo(texts);
        }
    }

    @Test
    void aQuotedTextMayHaveLinesAndSeparators() throws IOException {
        assertThat(examples("text,label\n" + "\"Hi, team\nthanks\",x\n".repeat(5))
                        .texts())
                .hasSize(5)
                .containsOnly("Hi, team\nthanks");
        assertThat(examples("text,label\n\"Hi, Sam\nthanks\",x\nb,y\nc,x").texts())
                .containsExactly("Hi, Sam\nthanks", "b", "c");
        assertThat(examples("label\ttext\nx\t\"one\ntwo\"\ny\t\"\"\"b\"\"\"").texts())
                .containsExactly("one\ntwo", "\"b\"");
    }

    @Test
    void readsExcelsUnicodeTextAndItsLegacyEncodingWhenNamed() throws IOException {
        Path file = folder.resolve("t.txt");
        String content = "text\tlabel\r\ncaf\u00e9 \u20ac5\tx\r\n";
        assertThat(examples(Files.writeString(file, "\uFEFF" + content, StandardCharsets.UTF_16LE))
                        .texts())
                .containsExactly("caf\u00e9 \u20ac5");

        Files.writeString(file, content, Charset.forName("windows-1252"));
        assertThatIOException()
                .isThrownBy(() -> examples(file))
                .withMessageContainingAll("line 2", "--encoding windows-1252");
        options.encoding.encoding = Charset.forName("windows-1252");
        assertThat(examples(file).texts()).containsExactly("caf\u00e9 \u20ac5");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '#', textBlock = """
            text,label/"a/b",x/c, d,y                  # 3 columns in line 4
            text,label,/a,x,/c, d,y,                   # 4 columns in line 3
            text,label/a,x/b,                          # no label in line 3
            text,label/a,x/b,y/Source: us              # no label in line 4, 'Source: us'
            text,label/"a, z",x/"b,y/c,x               # is not CSV from line 3
            text,label/"a, z",x/"b,y/c,x/d",y          # a quote in line 3 that takes in the next 2 rows
            one,two,three/a,b,c                        # --text-column
            text,label,label/a,x,y                     # two columns named 'label'
            text/a/b                                   # has one column
            text,label                                 # has no examples
            By,me/frage,art/a,x/b,x/c,x/d,x/e,x/f,x    # may start with a title
            chosen,rejected/a,x/b,x/c,y                # holds preferences
            sentence1,sentence2,score/a,b,0.5/c,d,1    # and the column 'score'; name their labels with --label-column
            text,text_pair,label/a,b,x/c               # 1 columns in line 3
            {"text": "a", "label": "x"}/{"text": "b"}  # JSON Lines
            id,text,label/1,,x/2, ,y/3,c,x             # no text in column 'text' in 2 of its 3 rows
            """)
    void aBadTableIsRefusedWithItsCause(String content, String message) {
        assertThatIOException()
                .isThrownBy(() -> examples(content.replace('/', '\n')))
                .withMessageContainingAll("t.csv", message);
    }

    @Test
    void aFlagChoosesOneTextOfAPair() throws IOException {
        options.textColumn = "Text_Pair";
        assertThat(examples("text,text_pair,label\na,b,x\nc,d,y").texts()).containsExactly("b", "d");
        options.textColumn = "body";
        assertThatIOException()
                .isThrownBy(() -> examples("text,label\na,x"))
                .withMessageContaining("no column 'body'; choose from 'text, label'");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '#', textBlock = """
            t.csv # text,label/"a, b",x/c,y/d,x
            t.CSV # id;Text/1;a, b/2;c/3;d
            t.csv # ,text/0,"a, b"/1,c/2,d
            t.csv # text/"a, b"/c/d
            t.csv # text/a, b/c/d
            t.csv # "a, b"/c/d
            t.tsv # a, b/c/d
            t.txt # text,label/"a, b",x/c,y/d,x
            t.txt # a, b/c/d
            t.csv # Tickets of May/text/a, b/c/d
            t.csv # Tickets,May/id,message/1,"a, b"/2,c/3,d
            t.txt # Tickets of May//text;label/a, b;x/c;y/d;x
            t.txt # id\ttext/1\ta, b/2\tc/3\td
            """)
    void aModelIsRunOnATablesTextsAlone(String name, String content) throws IOException {
        assertThat(texts(name, content.replace('/', '\n'))).containsExactly("a, b", "c", "d");
    }

    @Test
    void theLinesOfATextStayAsTheyAre() throws IOException {
        assertThat(texts("t", "text\r\n\r\n \"cafe\u0301\" \n")).containsExactly("text", "", " \"cafe\u0301\" ");
        assertThatIOException()
                .isThrownBy(() -> texts("t.jsonl", "{\"text\": \"a\"}"))
                .withMessageContaining("JSON Lines");
        assertThatIOException().isThrownBy(() -> texts("t.csv", "id,body\n1,a")).withMessageContaining("--text-column");
    }

    @Test
    void anEmptyTextKeepsItsRow() throws IOException {
        assertThat(texts("t.csv", "text\n\"a\nb\"\n\"\"\n\nc\n\n")).containsExactly("a\nb", "", "c");
        assertThat(texts("t.csv", "id,text\n1,a\n2,\n3,c\n")).containsExactly("a", "", "c");
    }

    @Test
    void proseThatMentionsColumnsIsNoTable() throws IOException {
        List<String> lines = List.of("Fill in the form.", "text, label", "Then send it.", "\tQuestion", "\tAnswer");
        assertThat(texts("t.txt", String.join("\n", lines))).isEqualTo(lines);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '#', textBlock = """
            text,text_pair/a,b/c,d       # pairs of texts (text and text_pair)
            a,review/b,spam/c,review     # choose with --text-column
            apple/question/pear          # 'question' in line 2, which may be a header or a text
            id,text/1,/2,                # no text in column 'text' in 2 of its 2 rows
            """)
    void aModelIsNotRunOnAGuessAtTheTexts(String content, String message) {
        assertThatIOException()
                .isThrownBy(() -> texts("t.csv", content.replace('/', '\n')))
                .withMessageContaining(message);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "anchor,positive/\"a, b\",c/d,e",
                "Pairs of May//Query;Positive;category/a, b;c;x/d;e;x",
                "id\tquestion2\tquestion1\tqid1/1\tc\ta, b\t5/2\te\td\t6",
                "question,answer/\"a, b\",c/d,e",
                ",query,answer/0,\"a, b\",c/1,d,e"
            })
    void pairsWithoutLabelsMatch(String content) throws IOException {
        assertThat(table(content).content()).isEqualTo(Table.Content.MATCHES);
        assertThat(table(content).matches())
                .isEqualTo(new TextPairs(List.of("a, b", "d"), List.of("c", "e"), List.of()));
    }

    @Test
    void pairsMayHaveLabelsOrNegatives() throws IOException {
        assertThat(table("label;hypothesis;premise/x;b;a/y;d;c").labelled())
                .isEqualTo(new LabelledTexts(List.of("a", "c"), List.of("b", "d"), List.of("x", "y")));
        assertThat(table("prompt,response,label/a,b,x").content()).isEqualTo(Table.Content.LABELS);
        assertThat(table("instruction,input,output,category/a,b,c,x")
                        .conversations()
                        .getFirst()
                        .messages())
                .containsExactly(Message.user("a\n\nb"), Message.assistant("c"));
        assertThat(table("anchor,positive,negative/a,b,c").matches().negatives())
                .containsExactly("c");
        assertThat(notes.getLast())
                .endsWith(
                        "texts from column 'anchor', paired with column 'positive', negatives from column 'negative'");
        assertThatIOException()
                .isThrownBy(() -> table("anchor,positive/a,b/c,\"\"").matches())
                .withMessageContaining("t.csv has no text in column 'positive' in line 3");
    }

    @Test
    void answersThatComeAgainAreLabels() throws IOException {
        assertThat(table("question,answer/a,yes/b,no/c,yes/d,no").labelled().labels())
                .containsExactly("yes", "no", "yes", "no");
    }

    @Test
    void aFlagNamesTheSecondTexts() throws IOException {
        pairs.column = "antwort";
        assertThat(table("antwort,frage/b,a").matches())
                .isEqualTo(new TextPairs(List.of("a"), List.of("b"), List.of()));
        assertThatIOException()
                .isThrownBy(() -> table("antwort,frage,ort/b,a,c"))
                .withMessageContaining("with --text-column");
        options.textColumn = "antwort";
        assertThatIOException()
                .isThrownBy(() -> table("antwort,frage/b,a"))
                .withMessageContaining("name a different one");
    }

    @Test
    void eachPartOfManyPairsHasItsOwnSecondTexts() throws IOException {
        Path file = Files.writeString(
                folder.resolve("t.csv"),
                IntStream.range(0, 1500)
                        .mapToObj(i -> i + "," + i)
                        .collect(Collectors.joining("\n", "text,text_pair\n", "")));
        try (Texts texts = options.textsOrPairs(file, pairs, notes::add)) {
            assertThat(texts.next()).hasSize(1024).isEqualTo(texts.seconds());
            assertThat(texts.next()).hasSize(476).isEqualTo(texts.seconds());
        }
    }
}
