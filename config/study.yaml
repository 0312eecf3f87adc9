title: Demo
