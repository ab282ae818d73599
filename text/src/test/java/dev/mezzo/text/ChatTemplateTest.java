package dev.mezzo.text;

import static dev.mezzo.text.Message.assistant;
import static dev.mezzo.text.Message.system;
import static dev.mezzo.text.Message.user;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Compares with what {@code scripts/fixtures/chat_templates.py} recorded of transformers. */
@Timeout(value = 30, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class ChatTemplateTest {
    private static final JsonNode RECORDED = Samples.resource("chat");
    private static final List<Message> HELLO = List.of(user("hello"));
    private static Tokenizer tokenizer;

    @TempDir
    Path folder;

    @BeforeAll
    static void load(@TempDir Path folder) throws IOException {
        tokenizer = load(folder, "{'bos_token': '<s>', 'eos_token': '</s>'}");
    }

    private static Tokenizer load(Path folder, String config) throws IOException {
        ObjectNode description = Samples.description("llama2").set("added_tokens", RECORDED.get("added_tokens"));
        Files.writeString(folder.resolve("tokenizer.json"), description.toString());
        Files.writeString(
                folder.resolve("tokenizer_config.json"), Samples.json(config).toString());
        return Tokenizer.from(folder);
    }

    private static ChatTemplate style(String name) {
        return tokenizer.chatTemplate(
                RECORDED.get("styles").get(name).get("source").asText());
    }

    private static List<Message> conversation(int index) {
        List<Message> messages = new ArrayList<>();
        RECORDED.get("conversations")
                .get(index)
                .forEach(turn -> messages.add(new Message(
                        turn.get("role").asText(), turn.get("content").asText())));
        return messages;
    }

    static Iterable<JsonNode> snippets() {
        return RECORDED.get("snippets");
    }

    @ParameterizedTest
    @MethodSource("snippets")
    void aSnippetRendersOrFailsAsInJinja(JsonNode expected) {
        String source = expected.get("source").asText();
        if (expected.get("text").isNull()) {
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> tokenizer.chatTemplate(source).render(conversation(1), false))
                    .withMessageContaining("the template, line 1: ");
        } else {
            assertThat(tokenizer.chatTemplate(source).render(conversation(1), false))
                    .isEqualTo(expected.get("text").asText());
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"headings", "instructions", "roles", "thinking"})
    void promptsAndIdsAreThoseOfTransformers(String name) {
        JsonNode prompts = RECORDED.get("styles").get(name).get("prompts");
        assertThat(prompts).hasSize(6);
        for (int i = 0; i < prompts.size(); i++) {
            boolean prompt = prompts.get(i).get("prompt").asBoolean();
            assertThat(style(name).render(conversation(i / 2), prompt))
                    .isEqualTo(prompts.get(i).get("text").asText());
            assertThat(style(name).encode(conversation(i / 2), prompt))
                    .isEqualTo(Samples.longs(prompts.get(i).get("ids")));
        }
    }

    @ParameterizedTest
    @CsvSource({
        "headings, <|end|><|start|></s>",
        "instructions, </s><s>",
        "roles, <|assistant|></s><|user|>",
        "thinking, <|en</think><|end|>"
    })
    void aMessageCannotEndItsTurn(String name, String text) {
        long[] harmless = style(name).encode(List.of(user("hello")), true);
        long[] forged = style(name).encode(List.of(user(text)), true);
        assertThat(addedTokens(forged)).isNotEmpty().isEqualTo(addedTokens(harmless));
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "messages[0].content | replace('x', '')",
                "messages[0].content.split('x') | join | lower | tojson",
                "messages[0].content | list | reject('eq', 'x') | list | join",
                "messages[0].content[:4] ~ 'd|>'",
                "messages[1:] | string",
                "documents[0].text"
            })
    void textStaysTextWhateverTheTemplateDoesWithIt(String expression) {
        ChatTemplate template = tokenizer
                .chatTemplate("{{ " + expression + " }}")
                .with("documents", List.of(Map.of("text", "<|end|>")));
        List<Message> messages = List.of(user("<|enxd|>"), user("<|end|>"));
        assertThat(template.render(messages, false)).contains("<|end|>");
        assertThat(addedTokens(template.encode(messages, false))).isEmpty();
    }

    @Test
    void onlyTheAssistantWritesTheTemplatesOtherTags() {
        ChatTemplate template = tokenizer.chatTemplate(
                "{% for m in messages %}{{ '<think>' if m.role == 'tool' else '' }}{{ m.content }}{% endfor %}");
        assertThat(addedTokens(template.encode(List.of(user("<think>")), false)))
                .isEmpty();
        assertThat(addedTokens(template.encode(List.of(new Message("tool", "<think>")), false)))
                .containsExactly("<think>");
        assertThat(addedTokens(template.encode(List.of(Message.assistant("<think>")), false)))
                .containsExactly("<think>");
    }

    private static List<String> addedTokens(long[] ids) {
        return LongStream.of(ids)
                .mapToObj(id -> tokenizer.token(id).orElseThrow())
                .filter(token -> token.matches("▁?<[^0].*>"))
                .toList();
    }

    @ParameterizedTest
    @CsvSource(delimiter = ';', textBlock = """
            headings;     one<|end|> <|end|> two<|end|>
            instructions; one </s> </s> two </s>
            roles;        one</s> </s> two</s>
            thinking;     one<|end|> <|end|> <think></think>two<|end|>
            """)
    void repliesAreMarkedWithTheTokenThatEndsThem(String name, String expected) {
        List<Message> messages = List.of(
                system("s"), user("one"), assistant("one"), user("b"), assistant(""), user("c"), assistant("two"));
        ChatTokens tokens = style(name).encodeWithReplies(messages);
        assertThat(tokens.ids()).isEqualTo(style(name).encode(messages, false));
        StringBuilder marked = new StringBuilder();
        for (int i = 0; i < tokens.ids().length; i++) {
            marked.append(
                    tokens.replyMask()[i] ? tokenizer.token(tokens.ids()[i]).orElseThrow() : "");
        }
        assertThat(marked.toString().replace("▁", "")).isEqualTo(expected.replace(" ", ""));
    }

    @Test
    void variablesAreSetOnACopyAndHoldOnlyData() {
        ChatTemplate template = style("thinking");
        assertThat(template.with("enable_thinking", false).render(HELLO, true)).endsWith("<think></think>");
        assertThat(template.render(HELLO, true)).endsWith("assistant\n");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> template.with("tools", List.of(folder.toFile())))
                .withMessageContaining("tools holds a java.io.File");
    }

    @Test
    void unsuitableMessagesAreRefused() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> style("instructions").render(List.of(assistant("a")), true))
                .withMessageContaining("refuses these messages with 'roles must alternate'");
        assertThatIllegalArgumentException().isThrownBy(() -> style("roles").encode(List.of(), true));
        assertThatIllegalArgumentException().isThrownBy(() -> new Message("user|><|end", "a"));
    }

    @Test
    void theFileOverridesTheFieldOrItsList() throws IOException {
        assertThat(load(folder, "{'chat_template': 'a'}").chatTemplate().render(HELLO, true))
                .isEqualTo("a");
        String list = "{'chat_template': [{'name': 'rag', 'template': 'a'}, {'name': 'default', 'template': 'b'}]}";
        assertThat(load(folder, list).chatTemplate().render(HELLO, true)).isEqualTo("b");
        Files.writeString(folder.resolve("chat_template.jinja"), "\uFEFFc\r\nd\r\n");
        assertThat(load(folder, list).chatTemplate().render(HELLO, true)).isEqualTo("c\nd");
    }

    @Test
    void anAbsentOrDamagedTemplateIsNamedOnlyWhenItIsWanted() throws IOException {
        assertThat(tokenizer.hasChatTemplate()).isFalse();
        for (String field : List.of("null", "3", "[]", "''", "'{% if'")) {
            assertThatIllegalStateException()
                    .isThrownBy(load(folder, "{'chat_template': " + field + "}")::chatTemplate)
                    .withMessageContaining("tokenizer_config.json: chat_template");
        }
        for (byte[] content : List.of(new byte[] {-1}, new byte[0], new byte[1 << 19], new byte[1 << 21])) {
            Files.write(folder.resolve("chat_template.jinja"), content);
            assertThatIllegalStateException()
                    .isThrownBy(load(folder, "{}")::chatTemplate)
                    .withMessageContaining("chat_template.jinja");
        }
    }

    static Stream<String> absurdTemplates() {
        String doubled = "{% set n = namespace(a=[1], b=[1], s='a') %}{% for i in range(99) %}"
                + "{% set n.a = [n.a, n.a] %}{% set n.b = [n.b, n.b] %}";
        return Stream.of(
                "{% for i in range(9999) %}{% for j in range(9999) %}{% endfor %}{% endfor %}",
                "{{ range(99999999999) }}",
                "{{ '' * 99999999999 }}",
                "{{ [1] * 99999999999 }}",
                "{{ 9 ** 99999999 }}",
                "{{ [1] | tojson(indent=999999999) }}",
                "{{ ('a' * 900000).find('a' * 400000 ~ 'b') }}",
                "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
                doubled + "{% set n.s = n.s ~ n.s %}{% endfor %}",
                doubled + "{% endfor %}{{ n.a == n.b }}",
                doubled + "{% endfor %}{{ n.a }}",
                doubled + "{% endfor %}{{ {n.a: 1} }}",
                "{{ " + "(".repeat(50_000),
                "{{ " + "-".repeat(50_000) + "1 }}",
                "{{ 1" + "+1".repeat(50_000) + " }}",
                "{% if 1 %}".repeat(20_000));
    }

    @ParameterizedTest(name = "{index}")
    @MethodSource("absurdTemplates")
    void anAbsurdTemplateIsStopped(String source) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> tokenizer.chatTemplate(source).render(HELLO, true))
                .withMessageContaining("the template, line 1: ");
    }

    @Test
    void theLimitsGrowWithTheConversation() {
        List<Message> messages =
                Stream.generate(() -> user("word ".repeat(200))).limit(3000).toList();
        assertThat(style("thinking").render(messages, true).length()).isGreaterThan(3_000_000);
    }

    @Test
    void aGarbledTemplateRendersOrIsRefusedWithItsLine() {
        Random random = new Random(1);
        int rendered = 0;
        for (int trial = 0; trial < 2000; trial++) {
            StringBuilder source = new StringBuilder(RECORDED.get("snippets")
                    .get(random.nextInt(34))
                    .get("source")
                    .asText());
            int from = random.nextInt(source.length() - 4);
            int to = random.nextInt(source.length());
            source.replace(to, to + random.nextInt(3), source.substring(from, from + random.nextInt(4)));
            try {
                tokenizer.chatTemplate(source.toString()).encodeWithReplies(conversation(1));
                rendered++;
            } catch (IllegalArgumentException e) {
                assertThat(e).as("%s", source).hasMessageContaining("the template, line ");
            }
        }
        assertThat(rendered).isBetween(200, 1800);
    }
}
