"""IBLStreams: answers from the nearest stored cases."""
