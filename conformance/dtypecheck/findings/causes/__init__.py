"""Why a result is wrong. A hypothesis counts only if it also predicts the backend on fresh inputs."""
