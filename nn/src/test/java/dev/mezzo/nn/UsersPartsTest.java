package dev.mezzo.nn;

import static dev.mezzo.core.DType.BF16;
import static dev.mezzo.core.DType.F32;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.entry;

import dev.mezzo.tensor.Tensor;
import dev.mezzo.testing.MemoryScoped;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

/** What users build into a model, and do to one from outside. */
@MemoryScoped(mayLeak = true)
class UsersPartsTest {
    private static Linear times(float factor) {
        return new Linear(Tensor.of(new float[] {factor}, 1, 1), null);
    }

    private static Tensor one() {
        return Tensor.ones(1, 1);
    }

    /** It keeps its children in fields, as most models do. */
    private static final class Tower extends Layer {
        final LayerList<Linear> floors = child("floors", new LayerList<>(List.of(times(2), times(3))));
        final Linear roof = child("roof", times(5));

        @Override
        protected Tensor compute(Tensor input) {
            Tensor x = input;
            for (Linear floor : floors) {
                x = floor.forward(x);
            }
            return roof.forward(x);
        }
    }

    private static final class PlusOne extends Layer {
        final Layer inner;

        PlusOne(Layer inner) {
            this.inner = child("inner", inner);
        }

        @Override
        protected Tensor compute(Tensor input) {
            return inner.forward(input).add(1);
        }
    }

    private static final class Gate extends MultiInputLayer {
        final Tensor table = buffer("table", Tensor.full(3, F32, 1), BufferOption.UNSAVED);
        final Tensor total = buffer("total", Tensor.zeros(1), BufferOption.WIDE);

        Tensor forward(Tensor x, Tensor gate) {
            return runMany(
                            List.of(x, gate),
                            in -> List.of(in.get(0).mul(in.get(1)).add(table)))
                    .getFirst();
        }
    }

    @Test
    void walksEveryLayerByItsPath() {
        Tower tower = new Tower();
        assertThat(Layers.all(tower).keySet()).containsExactly("", "floors", "floors.0", "floors.1", "roof");
        assertThat(Layers.children(tower)).containsExactly(entry("floors", tower.floors), entry("roof", tower.roof));
        assertThat(tower.namedParameters().keySet())
                .containsExactly("floors.0.weight", "floors.1.weight", "roof.weight");
        assertThatThrownBy(() -> tower.floors.get(2)).hasMessageContainingAll("no layer 2", "size()");
    }

    @Test
    void aReplacementRunsEvenWhereAFieldHoldsTheOldLayer() {
        Tower tower = new Tower();
        tower.eval();
        Layers.replace(tower, "floors.0", times(7));
        Layers.replace(tower, "floors.1", Activation.of(x -> x.mul(10)));
        assertThat(Layers.replace(tower, "roof", new PlusOne(tower.roof))).isSameAs(tower.roof);
        assertThat(tower.forward(one()).item()).isEqualTo(7 * 10 * 5 + 1);
        assertThat(tower.namedParameters().keySet()).containsExactly("floors.0.weight", "roof.inner.weight");
        assertThat(Layers.all(tower).values()).noneMatch(Layer::isTraining);

        Layers.replace(tower, "roof", tower.roof);
        assertThat(tower.forward(one()).item()).isEqualTo(7 * 10 * 5);
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Layers.replace(tower, "cellar", times(1)))
                .withMessageContainingAll("cellar", "Layers.all");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Layers.replace(tower, "roof", tower))
                .withMessageContaining("tree");
    }

    @Test
    void aChainRunsItsReplacedLayer() {
        Layer chain = new Sequential(times(2), times(3));
        Layer old = Layers.replace(chain, "1", times(4));
        assertThat(List.of(chain.forward(one()).item(), old.forward(one()).item()))
                .containsExactly(8.0, 3.0);
    }

    @Test
    void hooksSeeAndChangeACallUntilTheyAreClosed() {
        Tower tower = new Tower();
        List<Tensor> seen = new ArrayList<>();
        try (var _ = Layers.hook(tower.roof, (inputs, layer) -> {
                    seen.add(inputs.getFirst().persist());
                    return layer.apply(inputs);
                });
                var _ = Layers.hook(
                        tower.roof,
                        (inputs, layer) ->
                                List.of(layer.apply(List.of(inputs.getFirst().add(1)))
                                        .getFirst()
                                        .neg()))) {
            Tensor y = tower.forward(one());
            y.sum().backward();
            assertThat(List.of(
                            y.item(),
                            seen.getFirst().item(),
                            tower.roof.weight().grad().item()))
                    .containsExactly(-35.0, 7.0, -7.0);
        }
        assertThat(tower.forward(one()).item()).isEqualTo(30);
        assertThat(seen).hasSize(1);
    }

    @Test
    void aLayerOfSeveralInputsHasHooksAndItsOwnKindsOfBuffer() {
        Gate gate = new Gate();
        try (var _ = Layers.hook(gate, (inputs, layer) -> layer.apply(List.of(inputs.get(1), inputs.get(1))))) {
            assertThat(gate.forward(one(), one().mul(4)).item()).isEqualTo(19);
        }
        assertThatIllegalStateException()
                .isThrownBy(() -> gate.forward(one()))
                .withMessageContaining("its own methods");
        gate.to(BF16);
        assertThat(gate.state()).containsOnlyKeys("total");
        assertThat(List.of(gate.table.dtype(), gate.total.dtype())).containsExactly(BF16, F32);
    }

    @Test
    void aChildOfAChainMayKeepItsInput() {
        List<Tensor> kept = new ArrayList<>();
        new Sequential(
                        times(2),
                        Activation.of(x -> {
                            kept.add(x.persist());
                            return x.neg();
                        }),
                        times(3))
                .forward(one());
        assertThat(kept.getFirst().item()).isEqualTo(2);
    }

    @Test
    void aRuleThatOverflowsChangesNothing() {
        Tensor weight = Tensor.ones(1).requiresGrad(true);
        Optimizer optimizer = new Adagrad(List.of(weight), 0.5);
        weight.setGrad(Tensor.full(1e30, F32, 1));
        optimizer.step();
        assertThat(List.of(weight.item(), optimizer.state().get("0.sum").item()))
                .containsExactly(1.0, 0.0);
        assertThat(optimizer.skippedSteps()).isOne();
    }
}
