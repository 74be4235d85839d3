// A response box for hearsteer's plain serial protocol (docs/booth.md), for an Arduino Uno or the like.
// Wire each button between its pin and ground, and each lamp (an LED with its resistor) from its pin to ground.

const int BUTTONS = 4;
const int BUTTON_PINS[BUTTONS + 1] = {2, 3, 4, 5, 6};  // the last is the stop button
const int LAMP_PINS[BUTTONS] = {8, 9, 10, 11};
const int RIGHT_PIN = 12, WRONG_PIN = 7;

// A press counts once the contact has been closed for this long, so a spike on the wire is none.
const unsigned long DOWN_MS = 5;
// A release takes longer, so a bouncing or trembling contact is one press.
const unsigned long UP_MS = 40;

bool held[BUTTONS + 1];
unsigned long agreedAt[BUTTONS + 1];  // when the pin last agreed with `held`

void setup() {
  Serial.begin(115200);
  for (int i = 0; i <= BUTTONS; i++) {
    pinMode(BUTTON_PINS[i], INPUT_PULLUP);
    held[i] = true;  // a button that is down at the start is no press
  }
  for (int i = 0; i < BUTTONS; i++) pinMode(LAMP_PINS[i], OUTPUT);
  pinMode(RIGHT_PIN, OUTPUT);
  pinMode(WRONG_PIN, OUTPUT);
  Serial.print("[hearsteer]");
}

void sendPress(int i) {
  char frame[] = {'[', char('1' + i), char('a' + i), ']', 0};
  Serial.print(i == BUTTONS ? "[STOP]" : frame);
}

void setLamps(int level) {
  for (int i = 0; i < BUTTONS; i++) digitalWrite(LAMP_PINS[i], level);
}

void obey(int command) {
  if (command == '?') Serial.print("[hearsteer]");
  if (command == '{') {
    setLamps(LOW);
    digitalWrite(RIGHT_PIN, LOW);
    digitalWrite(WRONG_PIN, LOW);
  }
  if (command >= 'a' && command < 'a' + BUTTONS) digitalWrite(LAMP_PINS[command - 'a'], HIGH);
  if (command == '+') digitalWrite(RIGHT_PIN, HIGH);
  if (command == '-') digitalWrite(WRONG_PIN, HIGH);
  if (command == '*') setLamps(HIGH);
}

void loop() {
  unsigned long now = millis();
  for (int i = 0; i <= BUTTONS; i++) {
    bool down = digitalRead(BUTTON_PINS[i]) == LOW;
    if (down == held[i]) {
      agreedAt[i] = now;
    } else if (now - agreedAt[i] >= (down ? DOWN_MS : UP_MS)) {
      held[i] = down;
      agreedAt[i] = now;
      if (down) sendPress(i);
    }
  }
  while (Serial.available()) obey(Serial.read());
}
