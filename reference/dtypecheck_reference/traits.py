"""Lists what an operator can state about itself, so that other code need not name operators."""

import enum


class Trait(enum.Flag):
    NONE = 0

    # These say where the elements of the result come from.
    ELEMENTWISE = enum.auto()  # Each depends only on the input elements at its own index.
    MOVES = enum.auto()  # Each is a filler, or a copy from the first input (from any, if they are variadic).
    RESHAPES = enum.auto()  # It moves each element once, and keeps their order.
    GATHERS = enum.auto()  # It moves the elements to which its second input points.
    SCATTERS = enum.auto()  # It writes its third input into its first, where its second points.
    CHOOSES = enum.auto()  # Each is a value or a position that is picked by order or by a condition.
    CONVERTS = enum.auto()  # Each stands for the first input's element at its index, in another type.
    FILLS = enum.auto()  # They fill the shape of the input, whatever its elements are.
    MEASURES = enum.auto()  # They tell the shape of the input, whatever its elements are.
    RANDOM = enum.auto()  # They are drawn at random in every run.

    # These say which elements it takes together.
    ALONG_AN_AXIS = enum.auto()  # It works on each line along `axis`, an attribute or its second input.
    REDUCES = enum.auto()  # It makes one element of all those on its `axes`.
    POOLS = enum.auto()  # It reduces windows of each channel of an image, or the whole channel.
    LAYER_NORM = enum.auto()  # It normalises the axes from `axis` on together. Its other inputs broadcast.
    CHANNEL_NORM = enum.auto()  # It normalises each channel of each image, with that channel's parameters.
    WEIGHTED = enum.auto()  # It sums products of its first two inputs. Any other is a bias or a zero point.
    RECURRENT = enum.auto()  # It carries a state along an axis of time, as RNN does.
    ATTENDS = (
        enum.auto()
    )  # It mixes the values of all tokens for each query, by how well their keys match it.

    # These say what it does to numbers.
    COMPARES = enum.auto()  # It tells how two operands are ordered, or whether they are equal.
    COMMUTES = enum.auto()  # The order of its operands does not matter.
    JUMPS = enum.auto()  # Its float result jumps at some values of an operand.
    QUANTIZES = enum.auto()  # It rounds to the levels of its output's type, and saturates there.
    FINDS_SCALE = enum.auto()  # It rounds its first input to levels, with a scale that it finds from that.
    FRACTIONAL = enum.auto()  # It takes integers, although the true result need not be whole.

    # These say where it is linear. `mend --free-batch` concludes from them what happens at sizes that it
    # never ran, so state one only if it holds for all values.
    LINEAR = enum.auto()  # It only adds or negates element by element, or lays whole operands out anew.
    CLAMPS = enum.auto()  # It gives one of its operands or attributes, and their order alone decides which.
    BRANCHES_ON_SIGN = enum.auto()  # By its operand's sign, it gives that, its negation or a whole constant.
    ROUNDS = enum.auto()  # It rounds to whole numbers, and leaves those as they are.

    # These say what its inputs mean.
    FILTERS = enum.auto()  # The values of the data decide how many elements come out.
    TUPLE_INDICES = enum.auto()  # The last axis of its indices holds a position on several axes.
    SETTING_FIRST = enum.auto()  # Its first input is no data, but an index, a size or a rate.
    TYPE_BOUND = enum.auto()  # An operand means something else in a wider type, even with the same values.
    ANY_EXTENTS = enum.auto()  # Axes need only match each other, so the fuzzer may resize them.
