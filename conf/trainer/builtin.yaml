# dropsweep's own loop, on the model, data and optimizer groups.
{}
