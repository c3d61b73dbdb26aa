// Builds a graph in C++ that blurs each frame and blends it with those before, carrying the blend from run to run.
// Usage: smooth_frames [DEVICE]
#include <anylane/anylane.hpp>

#include <iostream>

static const anylane::Shape frame_shape = {1, 1, 4, 4};

static anylane::Graph blur() {
    anylane::Graph graph;
    graph.add_input("frame", ANL_FLOAT32, frame_shape);
    graph.add_constant("box", {1, 1, 3, 3}, std::vector<float>(9, 1.0f / 9));
    graph.add_node("Conv", {"frame", "box"}, {"blurred"}, {{"pads", anylane::Shape{1, 1, 1, 1}}});
    graph.add_output("blurred");
    return graph;
}

static anylane::Graph blend() {
    anylane::Graph graph;
    graph.add_input("latest", ANL_FLOAT32, frame_shape);
    graph.add_input("history", ANL_FLOAT32, frame_shape);
    graph.add_node("Mean", {"latest", "history"}, {"smooth"});
    graph.add_node("Identity", {"smooth"}, {"next_history"});
    graph.add_output("smooth");
    graph.add_output("next_history");
    graph.carry_state({"next_history", "history"});
    return graph;
}

int main(int argument_count, char **arguments) try {
    anylane::Graph graph = blur(); // or anylane::Graph("model.onnx")
    graph.join(blend(), {{"blurred", "latest"}});

    anylane::Model model(anylane::Context(argument_count > 1 ? arguments[1] : "auto"), graph);
    std::cout << "device: " << model.context().device().name << '\n';

    anylane::Session session(model);
    anylane::Tensor frame(model.context(), ANL_FLOAT32, frame_shape);
    frame.write(std::vector<float>(frame.size(), 8));
    session.bind_input("frame", frame);
    for (int number = 0; number < 4; number++) {
        if (number == 3) session.reset(); // a new scene
        session.run();
        std::cout << "frame " << number << ": " << session.output("smooth").read<float>()[5] << '\n';
    }
    return 0;
} catch (const anylane::Error &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
