# Stop only trials that cannot reach the accuracy floor.
name: floor
