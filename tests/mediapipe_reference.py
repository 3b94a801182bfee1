"""Run by the Python of a venv with the real MediaPipe: prints its results for one .npy image."""

import json
import sys

import numpy as np
from mediapipe.python.solutions import face_detection, face_mesh

image = np.load(sys.argv[1])
height, width = image.shape[:2]
results = {}
for selection, name in enumerate(("short_range", "full_range")):
    (found,) = face_detection.FaceDetection(model_selection=selection).process(image).detections
    box = found.location_data.relative_bounding_box
    edges = [box.xmin, box.ymin, box.xmin + box.width, box.ymin + box.height]
    results[name] = [*(np.array(edges) * ([width, height] * 2)), found.score[0]]
(mesh,) = face_mesh.FaceMesh(static_image_mode=True).process(image).multi_face_landmarks
results["landmarks"] = [[point.x * width, point.y * height] for point in mesh.landmark]
print(json.dumps(results))
