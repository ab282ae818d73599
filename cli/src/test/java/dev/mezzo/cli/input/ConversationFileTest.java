package dev.mezzo.cli.input;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import dev.mezzo.text.Message;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ConversationFileTest {
    private static final String GOOD = "{'prompt': 'a', 'completion': 'b'}\n";

    private static List<Conversation> read(String json) throws IOException {
        return ConversationFile.read(Path.of("chats.jsonl"), json.replace('\'', '"'));
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "{'messages': [{'role': 'system', 'content': 's'}, {'role': 'User', 'content': 'a\\n\\nb'}, {'role': 'assistant', 'content': 'c', 'weight': 1, 'tool_calls': null}]}",
                "\n{'id': 3, 'system': 's', 'tools': [], 'conversations': [{'from': 'human', 'value': 'a\\n\\nb'}, {'from': 'gpt', 'value': 'c'}]}\n\n",
                "{'system': 's', 'messages': [{'role': 'user', 'content': [{'type': 'text', 'text': 'a\\n\\nb'}]}, {'role': 'assistant', 'content': 'c'}]}",
                "{'system': 's', 'prompt': 'a\\n\\nb', 'completion': 'c'}",
                "{'system_prompt': 's', 'instruction': 'a', 'context': 'b', 'response': 'c', 'history': []}",
                "\n\uFEFF{'system': 's', 'prompt': [{'role': 'user', 'content': 'a\\n\\nb'}], 'completion': [{'role': 'assistant', 'content': 'c'}]}",
                "[\n  {\n'system': 's',\n'instruction': 'a', 'input': 'b', 'output': 'c'\n}\n]"
            })
    void theUsualFormsMeanTheSame(String json) throws IOException {
        assertThat(read(json))
                .extracting(Conversation::messages)
                .containsExactly(List.of(Message.system("s"), Message.user("a\n\nb"), Message.assistant("c")));
    }

    @Test
    void aHistoryComesBeforeThePrompt() throws IOException {
        assertThat(read("{'instruction': 'c', 'output': 'd', 'history': [['a', 'b']]}"))
                .extracting(Conversation::messages)
                .containsExactly(
                        List.of(Message.user("a"), Message.assistant("b"), Message.user("c"), Message.assistant("d")));
    }

    /** Jackson reads a long text through a buffer, and must still count from its start. */
    @Test
    void aLongFileKeepsItsLines() throws IOException {
        assertThat(read(GOOD.repeat(3000)))
                .hasSize(3000)
                .last()
                .extracting(Conversation::place)
                .isEqualTo("chats.jsonl, line 3000");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            {'messages': [{'role': 'user', 'con                 | is not JSON Lines
            7                                                   | is no object
            {'text': 'a', 'label': 'b'}                         | export other examples as CSV
            {'messages': 'a'}                                   | has no list in 'messages'
            {'history': 'a'}                                    | has a 'history'
            {'messages': ['a']}                                 | has no string in 'role'
            {'messages': [{'role': 'user', 'content': null}]}   | has no string in 'content'
            {'messages': [{'role': 'asistant', 'content': ''}]} | has the role 'asistant'
            {'messages': [{'tool_calls': [{}]}]}                | has 'tool_calls'
            {'messages': [{'weight': 0}]}                       | a weight
            """)
    void aBadConversationIsRefusedByItsLine(String json, String message) {
        assertThatIOException()
                .isThrownBy(() -> read(GOOD + json))
                .withMessageContainingAll("chats.jsonl", "line 2", message);
    }

    @Test
    void anAbsurdFileIsRefused() {
        Map.of(
                        "",
                        "has no conversations",
                        "{'a': " + "[".repeat(100_000),
                        "nesting depth",
                        "{'a': [" + "0,".repeat(3_000_000) + "0]}",
                        "the limit is")
                .forEach((json, message) -> assertThatIOException()
                        .isThrownBy(() -> read(json))
                        .withMessageContainingAll("chats.jsonl", message));
    }
}
