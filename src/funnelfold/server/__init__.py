"""The web service: pages and a JSON API over a queue of jobs. It holds no science."""
