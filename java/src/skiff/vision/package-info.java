/** From a picture to an answer: classes, objects, masks and text. docs/java.md introduces it. */
package skiff.vision;
