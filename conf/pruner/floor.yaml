# Stop only trials that cannot reach the floor.
name: floor
