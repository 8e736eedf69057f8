app_name: dropsweep
header: "dropsweep: how much dropout?"
footer: Hydra's own flags are listed by --hydra-help.
template: |
  ${hydra.help.header}

  == Examples ==
  dropsweep -m experiment=demo                    a case where dropout helps, on the embedded sample
  dropsweep -m experiment=quickstart              a shorter search on that sample
  dropsweep -m                                    search two rates on all of Fashion-MNIST
  dropsweep -m 'sweep.sites=[dropout0,dropout1]'  choose the rates; dropout0 is on the inputs
  dropsweep model.dropout1=0.7 optimizer=adam     one run: override a value, swap a group
  dropsweep -m model.dropout1=0.3                 pin one rate, search the other
  dropsweep -m 'optimizer.lr=tag(log,interval(0.01,1))'
                                                  search one more key
  dropsweep -m hydra.sweeper.n_trials=60 hydra.sweep.dir=outputs/mine
                                                  the same folder again resumes or extends
  dropsweep -m sweep=grid model.dropout1=0,0.2,0.7 model.dropout2=0,0.5 seed=0,1,2
  dropsweep -m data=csv data.path=FILE data.target=COLUMN
  dropsweep -m --allow my.py trainer=function trainer._target_=my.train
  dropsweep status outputs/mine                   is it running, what leads, how long is left
  dropsweep -m -- python src/train.py             your own Hydra app, unchanged
  dropsweep -m 'trainer.test_loss=valid loss' -- python main.py --dropout {dropout} --seed {seed}
  dropsweep predict outputs/mine new.csv -o predictions.csv
  dropsweep report outputs/mine                   rebuild the report from the tables

  == Flags ==
  -m, --multirun     sweep, instead of one run
  --cfg job          print the config and stop
  --config-dir DIR   also look for configs in DIR
  --allow FILE.py    let configs build objects from this file or module; repeatable
  --version          print dropsweep's version

  == Config groups (group=option) ==
  $APP_CONFIG_GROUPS
  == Config (key=value) ==
  $CONFIG
  ${hydra.help.footer}
